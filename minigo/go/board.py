"""The board and the moves on it.

A board is one NumPy record, so a kernel receives it as a single pointer and a batch of games is
a plain array. Stones live in *cells*: a grid with a fixed stride and a border of EDGE, which makes
neighbours constant offsets on every board size. Callers speak of *actions* (see `minigo.game`).
"""

from typing import Any

import numpy as np

from minigo import arguments
from minigo.errors import InputError
from minigo.game import BLACK, MAX_BOARD_SIZE, MIN_BOARD_SIZE, WHITE
from minigo.jit import inline_kernel, kernel

EMPTY = 0
EDGE = 2
MAX_MOVES = 2048
LADDER_DEPTH = 100  # plies, which is more than crosses the largest board
LADDER_CHOICES = 4  # moves tried at each

POSITIONAL_KO, SITUATIONAL_KO, SIMPLE_KO = range(3)  # as in `minigo.rule_sets.KO_RULES`
# The stones that come off after two passes: those in pass-alive territory, none, or all dead ones.
REMOVES_ENCLOSED, REMOVES_NOTHING, REMOVES_DEAD = range(3)

STRIDE = MAX_BOARD_SIZE + 1  # One border column serves both ends of a row.
NUM_CELLS = (MAX_BOARD_SIZE + 2) * STRIDE + 1
NEIGHBOURS = (-STRIDE, -1, 1, STRIDE)
DIAGONALS = (-STRIDE - 1, -STRIDE + 1, STRIDE - 1, STRIDE + 1)

# A position's hash is the XOR of _ZOBRIST[cell, colour + 1] over its stones.
_ZOBRIST = np.random.default_rng(0).integers(1, 2**63, size=(NUM_CELLS, 3))

Board = Any  # One record of BOARD.
_FIELDS = [
    ("width", np.int64),
    ("komi", np.float64),
    ("to_play", np.int64),
    ("num_moves", np.int64),
    ("max_moves", np.int64),  # at which the game ends
    ("passes", np.int64),  # in a row, at the end of `moves`
    # The rules. With all of them 0, they are those of self-play.
    ("ko_rule", np.int64),
    ("allows_suicide", np.int64),
    ("removal", np.int64),
    ("pass_points", np.int64),  # by which a pass moves `komi` in favour of whoever passes
    ("black_lost", np.int64),  # stones that were captured
    ("white_lost", np.int64),
    ("stamp", np.int64),  # scratch: a cell is marked while marks[cell] == stamp
    ("stones", np.int8, NUM_CELLS),  # BLACK, WHITE, EMPTY or EDGE
    ("past", np.uint16, NUM_CELLS),  # what `stones` held 1 to 8 plies ago, two bits each
    ("was_played", np.uint8, NUM_CELLS),  # whether the cell ever held a stone
    ("head", np.int16, NUM_CELLS),  # for a stone, the cell that stands for its chain
    ("next_stone", np.int16, NUM_CELLS),  # a ring through each chain
    ("liberties", np.int16, NUM_CELLS),  # for a head, its chain's liberties
    ("marks", np.int64, NUM_CELLS),
    ("moves", np.int16, MAX_MOVES),  # actions
    ("movers", np.int8, MAX_MOVES),  # the colour that made each
    ("hashes", np.int64, MAX_MOVES + 1),  # of the position after each number of moves
]
BOARD = np.dtype((np.record, np.dtype(_FIELDS, align=True)))


def new_boards(count: int, board_size: int, komi: float, max_moves: int = 0) -> np.ndarray:
    """Returns [count] empty boards with Black to play. Games end at `max_moves`, or else 2 N^2."""
    board_size = arguments.whole_number(board_size, "the board size")
    komi = arguments.finite_number(komi, "komi")
    if arguments.whole_number(max_moves or 0, "max_moves") < 0:
        raise InputError(f"max_moves must not be negative, but is {max_moves}")
    if not MIN_BOARD_SIZE <= board_size <= MAX_BOARD_SIZE:
        raise InputError(
            f"board size {board_size} is not between {MIN_BOARD_SIZE} and {MAX_BOARD_SIZE}"
        )
    grid = np.full((MAX_BOARD_SIZE + 2, STRIDE), EDGE)
    grid[1 : board_size + 1, 1 : board_size + 1] = EMPTY
    boards = np.zeros(count, BOARD)
    boards["width"] = board_size
    boards["komi"] = komi
    boards["max_moves"] = min(MAX_MOVES, max_moves or 2 * board_size**2)
    boards["to_play"] = BLACK
    boards["stones"] = np.append(grid, EDGE)
    return boards


@inline_kernel
def cell_at(row: int, col: int) -> int:
    return (row + 1) * STRIDE + col + 1


@inline_kernel
def action_at(board: Board, cell: int) -> int:
    row = np.int64(np.uint32(cell) // np.uint32(STRIDE))  # Unsigned division is the quickest.
    return (row - 1) * board.width + cell - row * STRIDE - 1


@inline_kernel
def liberties_of(board: Board, stone: int) -> int:
    return board.liberties[np.uintp(board.head[np.uintp(stone)])]


@inline_kernel
def empty_neighbours(board: Board, cell: int) -> int:
    """Without a branch, since which of them are empty cannot be predicted."""
    count = 0
    for step in NEIGHBOURS:
        count += board.stones[np.uintp(cell + step)] == EMPTY
    return count


@inline_kernel
def stone_ago(board: Board, cell: int, plies: int) -> int:
    """What a point held up to 8 plies ago. Before the game it was EMPTY."""
    if plies == 0:
        return board.stones[cell]
    bits = np.int64(board.past[cell]) >> 2 * (plies - 1) & 3
    return WHITE if bits == 3 else int(bits)


@kernel
def copy_board(source: Board, target: Board) -> None:
    """Makes `target` equal to `source`, a board of its size, touching only what is in use."""
    target.komi = source.komi
    target.to_play = source.to_play
    target.num_moves = source.num_moves
    target.max_moves = source.max_moves
    target.passes = source.passes
    target.ko_rule = source.ko_rule
    target.allows_suicide = source.allows_suicide
    target.removal = source.removal
    target.pass_points = source.pass_points
    target.black_lost = source.black_lost
    target.white_lost = source.white_lost
    cells = (source.width + 1) * STRIDE
    _copy(source.stones, target.stones, cells)
    _copy(source.past, target.past, cells)
    _copy(source.was_played, target.was_played, cells)
    _copy(source.head, target.head, cells)
    _copy(source.next_stone, target.next_stone, cells)
    _copy(source.liberties, target.liberties, cells)
    _copy(source.moves, target.moves, source.num_moves)
    _copy(source.movers, target.movers, source.num_moves)
    _copy(source.hashes, target.hashes, source.num_moves + 1)


@inline_kernel
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@inline_kernel
def _mark(board: Board, cell: int) -> bool:
    """Marks a cell under the current stamp, and says whether it was unmarked."""
    fresh = board.marks[cell] != board.stamp
    board.marks[cell] = board.stamp
    return fresh


@inline_kernel
def captures(board: Board, cell: int) -> bool:
    """Whether the mover would capture by playing on an empty cell."""
    found = False
    for step in NEIGHBOURS:
        is_theirs = board.stones[np.uintp(cell + step)] == -board.to_play
        found |= is_theirs & (liberties_of(board, cell + step) == 1)
    return found


@kernel
def _chain_hash(board: Board, first: int) -> int:
    total = 0
    stone = first
    while True:
        total ^= _ZOBRIST[stone, board.stones[stone] + 1]
        stone = board.next_stone[stone]
        if stone == first:
            return total


@kernel
def _hash_after(board: Board, cell: int) -> int:
    """The hash of the position after the mover plays on an empty cell."""
    result = board.hashes[board.num_moves] ^ _ZOBRIST[cell, board.to_play + 1]
    board.stamp += 1
    for step in NEIGHBOURS:
        other = cell + step
        captured = board.stones[other] == -board.to_play and liberties_of(board, other) == 1
        if captured and _mark(board, board.head[other]):
            result ^= _chain_hash(board, other)
    return result


@kernel
def _hash_after_suicide(board: Board, cell: int) -> int:
    """The hash of the position without the mover's chains beside a cell."""
    result = board.hashes[board.num_moves]
    board.stamp += 1
    for step in NEIGHBOURS:
        if board.stones[cell + step] == board.to_play and _mark(board, board.head[cell + step]):
            result ^= _chain_hash(board, cell + step)
    return result


@kernel
def _is_forbidden_repeat(board: Board, after: int) -> bool:
    """Whether the ko rule forbids the mover to make the position with this hash."""
    repeats = False
    if board.ko_rule == POSITIONAL_KO:
        for index in range(board.num_moves):
            repeats |= board.hashes[index] == after
        return repeats
    first = max(0, board.num_moves - 1) if board.ko_rule == SIMPLE_KO else 0
    for index in range(first, board.num_moves):
        repeats |= (board.hashes[index] == after) & (board.movers[index] != board.to_play)
    return repeats


@kernel
def _repeats_position(board: Board, cell: int) -> bool:
    return _is_forbidden_repeat(board, _hash_after(board, cell))


@kernel
def _is_legal_suicide(board: Board, cell: int) -> bool:
    """Of a cell that is not playable. The suicide of one stone would change nothing."""
    if board.stones[cell] != EMPTY:
        return False
    after = _hash_after_suicide(board, cell)
    return after != board.hashes[board.num_moves] and not _is_forbidden_repeat(board, after)


@inline_kernel
def is_playable(board: Board, cell: int) -> bool:
    """Whether a cell is empty, and a stone of the mover's would have a liberty there."""
    if board.stones[cell] != EMPTY:
        return False
    if empty_neighbours(board, cell):
        return True
    for step in NEIGHBOURS:
        if board.stones[cell + step] == board.to_play and liberties_of(board, cell + step) > 1:
            return True
    return captures(board, cell)


@inline_kernel
def is_legal_cell(board: Board, cell: int) -> bool:
    """Whether the mover may put a stone on a cell, by the board's rules of suicide and ko."""
    if not is_playable(board, cell):
        return board.allows_suicide != 0 and _is_legal_suicide(board, cell)
    # An earlier position can only come back through a cell that has held a stone before.
    return not (board.was_played[cell] and _repeats_position(board, cell))


@kernel
def legal_moves(board: Board, legal: np.ndarray) -> None:
    """Fills `legal`, [N*N + 1] uint8. Passing is always legal."""
    for row in range(board.width):
        for col in range(board.width):
            legal[row * board.width + col] = is_legal_cell(board, cell_at(row, col))
    legal[board.width * board.width] = 1


@kernel
def _mark_liberties(board: Board, first: int) -> int:
    """Marks the liberties of a chain, and returns how many were unmarked."""
    count = 0
    stone = first
    while True:
        for step in NEIGHBOURS:
            if board.stones[stone + step] == EMPTY and _mark(board, stone + step):
                count += 1
        stone = board.next_stone[stone]
        if stone == first:
            return count


@kernel
def is_self_atari(board: Board, cell: int) -> bool:
    """Whether a legal move that captures nothing leaves its chain with one liberty."""
    board.stamp += 1
    _mark(board, cell)
    count = 0
    for step in NEIGHBOURS:
        other = cell + step
        if board.stones[other] == EMPTY:
            count += _mark(board, other)
        elif board.stones[other] == board.to_play:
            if liberties_of(board, other) > 2:
                return False
            count += _mark_liberties(board, other)
        if count > 1:
            return False
    return True


@inline_kernel
def is_walled_in(board: Board, cell: int) -> bool:
    """Whether each neighbour is the mover's or the edge. It has no branch to mispredict."""
    # Of the four contents, only WHITE and EDGE have the bit 2; plus one, only BLACK and EDGE.
    bits, shift = 2, np.int64(board.to_play == BLACK)
    for step in NEIGHBOURS:
        bits &= board.stones[np.uintp(cell + step)] + shift
    return bits != 0


@inline_kernel
def is_own_eye(board: Board, cell: int) -> bool:
    """Whether an empty cell is a true eye of the mover, judged by its eight neighbours."""
    if not is_walled_in(board, cell):
        return False
    enemies = 0
    tolerated = 1
    for step in DIAGONALS:
        if board.stones[cell + step] == EDGE:
            tolerated = 0
        elif board.stones[cell + step] == -board.to_play:
            enemies += 1
    return enemies <= tolerated


@kernel
def _join(board: Board, absorbed: int, kept: int) -> None:
    """Merges the chain of one stone into that of another. Liberties are left to the caller."""
    stone = absorbed
    while board.head[stone] != board.head[kept]:
        board.head[stone] = board.head[kept]
        stone = board.next_stone[stone]
    after_absorbed = board.next_stone[absorbed]
    board.next_stone[absorbed] = board.next_stone[kept]
    board.next_stone[kept] = after_absorbed


@kernel
def _remove_chain(board: Board, first: int) -> None:
    """Takes a chain off the board, as prisoners."""
    stone, colour = first, board.stones[first]
    while board.stones[stone] != EMPTY:
        board.stones[stone] = EMPTY
        board.black_lost += colour == BLACK
        board.white_lost += colour == WHITE
        board.stamp += 1
        for step in NEIGHBOURS:
            other = stone + step
            if board.stones[other] == -colour and _mark(board, board.head[other]):
                board.liberties[board.head[other]] += 1
        stone = board.next_stone[stone]


@kernel
def _place_stone(board: Board, cell: int) -> None:
    board.stones[cell] = board.to_play
    board.was_played[cell] = 1
    board.head[cell] = cell
    board.next_stone[cell] = cell
    board.stamp += 1
    for step in NEIGHBOURS:
        other = cell + step
        if board.stones[other] == board.to_play and board.head[other] != board.head[cell]:
            _join(board, cell, other)
        elif board.stones[other] == -board.to_play and _mark(board, board.head[other]):
            board.liberties[board.head[other]] -= 1
    board.stamp += 1
    board.liberties[board.head[cell]] = _mark_liberties(board, cell)
    for step in NEIGHBOURS:
        if board.stones[cell + step] == -board.to_play and liberties_of(board, cell + step) == 0:
            _remove_chain(board, cell + step)


@kernel
def play(board: Board, action: int) -> None:
    """Plays an action in place. It must be legal, and the board must have room for a move."""
    for cell in range((board.width + 1) * STRIDE):
        board.past[cell] = (board.past[cell] & 0x3FFF) << 2 | board.stones[cell] & 3
    if action == board.width * board.width:
        board.hashes[board.num_moves + 1] = board.hashes[board.num_moves]
        board.passes += 1
        board.komi -= board.to_play * board.pass_points
    else:
        cell = cell_at(action // board.width, action % board.width)
        board.hashes[board.num_moves + 1] = _hash_after(board, cell)
        _place_stone(board, cell)
        if liberties_of(board, cell) == 0:  # A suicide.
            board.hashes[board.num_moves + 1] ^= _chain_hash(board, cell)
            _remove_chain(board, cell)
        board.passes = 0
    board.moves[board.num_moves] = action
    board.movers[board.num_moves] = board.to_play
    board.num_moves += 1
    board.to_play = -board.to_play


@inline_kernel
def has_ended(board: Board) -> bool:
    """Two passes end a game. So does a limit on moves that only aimless players reach."""
    return board.passes >= 2 or board.num_moves >= board.max_moves
