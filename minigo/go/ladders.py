"""Reads ladders: whether a chain can be captured by one atari after another.

The hunter plays on one of the prey's two liberties. The prey extends, or captures a neighbour that
is in atari. It is lost if it has one liberty on the hunter's turn, and safe once it has three.

A reading changes only `board.stones` and the board's scratch, and puts the stones back. It knows
simple ko from its own moves, but nothing of the game's history.
"""

from numpy import uintp

from minigo.go import board as go
from minigo.go.board import EMPTY, LADDER_CHOICES, LADDER_DEPTH, NEIGHBOURS, Board
from minigo.jit import inline_kernel, kernel

_WON = -1  # In place of a number of choices: the player to move needs none.
_MAX_MOVES_READ = 200  # After that the prey counts as safe.


@kernel
def _flood(board: Board, first: int, enough: int) -> tuple[int, int]:
    """Returns a chain's liberties and stones, as far as it had to look for `enough` liberties.

    It lists them in `board.found` and `board.chain`. Each neighbour is written to both, and counted
    where it belongs, since branches on it could not be predicted.
    """
    stamp = board.stamp = board.stamp + 1
    colour = board.stones[uintp(first)]
    board.marks[uintp(first)], board.chain[0] = stamp, first
    liberties, stones, done = 0, 1, 0
    while done < stones and liberties < enough:
        stone = board.chain[uintp(done)]
        for step in NEIGHBOURS:
            other = uintp(stone + step)
            is_new = board.marks[other] != stamp
            board.marks[other] = stamp
            board.found[uintp(liberties)] = board.chain[uintp(stones)] = other
            liberties += is_new & (board.stones[other] == EMPTY)
            stones += is_new & (board.stones[other] == colour)
        done += 1
    return liberties, stones


@inline_kernel
def _may_be_short(board: Board, cell: int, colour: int, liberties: int) -> bool:
    """Whether a cell holds a stone of `colour` with fewer than `liberties` right beside it."""
    if board.stones[uintp(cell)] != colour:
        return False
    return go.empty_neighbours(board, cell) < liberties


@kernel
def _take_back(board: Board, ply: int) -> None:
    first = board.trail_starts[ply]
    colour = board.stones[board.trail[first]]
    board.stones[board.trail[first]] = EMPTY
    for index in range(first + 1, board.trail_starts[ply + 1]):
        board.stones[board.trail[index]] = -colour


@kernel
def _try_move(board: Board, ply: int, cell: int, colour: int) -> bool:
    """Plays unless it is suicide or retakes a ko. `trail` gains the cell, and then its captives."""
    first = board.trail_starts[ply]
    board.stones[cell] = colour
    board.trail[first] = cell
    end = first + 1
    for step in NEIGHBOURS:
        if _may_be_short(board, cell + step, -colour, 1):
            liberties, stones = _flood(board, cell + step, 1)
            for index in range(0 if liberties else stones):
                board.stones[board.chain[index]] = EMPTY
                board.trail[end] = board.chain[index]
                end += 1
    board.trail_starts[ply + 1] = end
    is_suicide = _may_be_short(board, cell, colour, 1) and _flood(board, cell, 1)[0] == 0
    is_ko = ply > 0 and end - first == 2 and first - board.trail_starts[ply - 1] == 2
    is_ko = is_ko and board.trail[first - 1] == cell  # One stone took one, and is taken back.
    is_ko = is_ko and board.trail[first - 2] == board.trail[end - 1]
    if is_suicide or is_ko:
        _take_back(board, ply)
    return not (is_suicide or is_ko)


@inline_kernel
def _room_to_run(board: Board, cell: int, blocked: int) -> int:
    count = 0
    for step in NEIGHBOURS:
        count += (board.stones[cell + step] == EMPTY) & (cell + step != blocked)
    return count


@kernel
def _list_ataris(board: Board, ply: int, prey: int) -> int:
    liberties, _ = _flood(board, prey, 3)
    if liberties != 2:
        return _WON if liberties < 2 else 0
    count = 0
    for index in range(2):
        if _room_to_run(board, board.found[1 - index], board.found[index]) < 3:
            board.choices[ply * LADDER_CHOICES + count] = board.found[index]
            count += 1
    return count


@kernel
def _list_escapes(board: Board, ply: int, prey: int) -> int:
    liberties, stones = _flood(board, prey, 2)
    if liberties > 1:
        return _WON
    first, count, hunter = ply * LADDER_CHOICES, 1, -board.stones[prey]
    board.choices[first] = board.found[0]
    for index in range(stones):  # The floods below overwrite `chain`.
        board.prey[index] = board.chain[index]
    for index in range(stones):
        for step in NEIGHBOURS:
            other = board.prey[index] + step
            if _may_be_short(board, other, hunter, 2) and _flood(board, other, 2)[0] == 1:
                is_new = count < LADDER_CHOICES
                for earlier in range(first, first + count):
                    is_new &= board.choices[earlier] != board.found[0]
                if is_new:
                    board.choices[first + count] = board.found[0]
                    count += 1
    return count


@kernel
def _works(board: Board, cell: int, colour: int, prey: int) -> bool:
    """Whether `colour`, by a move on an empty cell, wins the ladder of the chain at `prey`.

    The hunter must give atari with it.
    """
    board.trail_starts[0] = 0
    board.choices[0], board.choices_left[0] = cell, 1
    ply = moves_read = 0
    is_won = False  # for the player at `ply`
    while True:
        mover = colour if ply % 2 == 0 else -colour
        if is_won or board.choices_left[ply] == 0:
            if ply == 0:
                return is_won
            ply -= 1
            _take_back(board, ply)
            is_won = not is_won
            continue
        board.choices_left[ply] -= 1
        choice = board.choices[ply * LADDER_CHOICES + board.choices_left[ply]]
        if not _try_move(board, ply, choice, mover):
            continue
        ply, moves_read = ply + 1, moves_read + 1
        if board.stones[prey] == mover:
            gives_up = ply >= LADDER_DEPTH - 2 or moves_read > _MAX_MOVES_READ
            count = 0 if gives_up else _list_ataris(board, ply, prey)
        else:
            count = _list_escapes(board, ply, prey)
        board.choices_left[ply], is_won = count, count == _WON


@kernel
def winning_moves(board: Board, prey: int, colour: int) -> int:
    """Lists in `board.winners` the moves by which `colour` wins a ladder, and counts them.

    The chain at `prey` is either its own and in atari, or the opponent's with two liberties.
    """
    last = LADDER_DEPTH - 1  # A row of `choices` that no reading uses.
    is_prey = board.stones[prey] == colour
    choices = _list_escapes(board, last, prey) if is_prey else _list_ataris(board, last, prey)
    count = 0
    for index in range(choices):
        cell = board.choices[last * LADDER_CHOICES + index]
        if _works(board, cell, colour, prey):
            board.winners[count] = cell
            count += 1
    return count
