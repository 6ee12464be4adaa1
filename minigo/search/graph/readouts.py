"""A batch of readouts: down the graph to new positions, and back up with the network's answers.

`select` and `finish` change the graph, so one thread at a time may call them. `encode` and the
network, which take most of the time, touch only the thread's own `Batch`.
"""

import math
from typing import NamedTuple

import numpy as np

from minigo import feature_sets, features, symmetries
from minigo.config import SearchConfig
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.board import Board
from minigo.jit import inline_kernel, kernel, signed
from minigo.search import leaves
from minigo.search.graph import formulas, keys, store
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.store import NONE, OWNED, Graph

MAX_DEPTH = 128  # A readout turns back after so many moves.
# The network has learnt to capture dead stones before it passes. Where they come off by agreement,
# a pass gets this much of the prior once the mean ownership is so clear.
_PASS_PRIOR = 0.25
_CLEAR_OWNERSHIP = 0.85

_NEW, _KNOWN, _BLOCKED = range(3)  # How a descent ends.


class Question(NamedTuple):
    """What is searched. A actions."""

    root: np.ndarray  # [1] BOARD
    bans: np.ndarray  # [2, A] int64, the plies for which Black and White must leave out a move
    banned_plies: int  # the most of those
    salt: int  # of the keys: it differs with the rules
    ban_salt: int  # the same while a ban holds: it differs with the bans too
    fill_eyes: bool
    pass_early: bool


class Batch(NamedTuple):
    """Up to B readouts that wait for the network. D is MAX_DEPTH."""

    boards: np.ndarray  # [B] BOARD
    depths: np.ndarray  # [B] int64
    path_nodes: np.ndarray  # [B, D + 1] int64, from the root to the new node
    path_edges: np.ndarray  # [B, D] int64, between those
    allowed: np.ndarray  # [B, A] uint8: the legal moves, and after `encode` those to be searched
    symmetry: np.ndarray  # [B] int64, under which the network sees each row
    dice: np.ndarray  # [1] uint64, the state that symmetries are drawn from; 0 turns nothing
    permutations: np.ndarray  # [8, A] int32
    planes: np.ndarray  # [B, N*N, P] uint8
    komi: np.ndarray  # [B] float32, in the mover's favour
    feature_set: int


def new_batch(
    config: SearchConfig, board_size: int, input_features: str, rng: np.random.Generator
) -> Batch:
    rows, area = config.parallel_readouts, board_size**2
    return Batch(
        boards=go.new_boards(rows, board_size, 0),
        depths=np.zeros(rows, np.int64),
        path_nodes=np.zeros((rows, MAX_DEPTH + 1), np.int64),
        path_edges=np.zeros((rows, MAX_DEPTH), np.int64),
        allowed=np.zeros((rows, area + 1), np.uint8),
        symmetry=np.zeros(rows, np.int64),
        dice=leaves.new_dice(config, rng),
        permutations=symmetries.permutations(board_size),
        planes=np.zeros((rows, area, feature_sets.num_planes(input_features)), np.uint8),
        komi=np.zeros(rows, np.float32),
        feature_set=feature_sets.number(input_features),
    )


@kernel
def key_of(question: Question, board: Board, legal: np.ndarray, tuning: Tuning) -> int:
    """The key of a position at or below the root. It fills `legal`, [A] uint8, on the way."""
    ply = board.num_moves - question.root[0].num_moves
    salt = question.ban_salt + ply if ply < question.banned_plies else question.salt
    if not tuning.transpositions:
        for number in range(board.num_moves):
            salt = keys.mixed(salt, signed(board.moves[number]))
    go.legal_moves(board, legal)
    return keys.position_key(board, legal, salt)


@inline_kernel
def _descend(graph: Graph, question: Question, tuning: Tuning, batch: Batch, row: int) -> int:
    """Fills a row's path and board.

    It ends at a _NEW node, at a _KNOWN one from which nothing goes on, or _BLOCKED at one that
    waits for the network.
    """
    header, board = graph.header[0], batch.boards[row]
    go.copy_board(question.root[0], board)
    node, depth, first_new = header.root, 0, header.nodes
    if node == NONE:
        key = key_of(question, board, batch.allowed[row], tuning)
        node = header.root = store.add_node(graph, key, board.to_play)
    while True:
        batch.path_nodes[row, depth], batch.depths[row] = node, depth
        here = graph.nodes[node]
        if here.visits == 0:
            return _NEW if node >= first_new else _BLOCKED
        if depth == MAX_DEPTH or (here.first_edge == NONE and here.next_action == NONE):
            return _KNOWN
        edge = formulas.next_edge(graph, node, tuning)
        go.play(board, signed(here.next_action if edge == NONE else graph.edges[edge].action))
        if edge == NONE:
            key = key_of(question, board, batch.allowed[row], tuning)
            child = store.find(graph, key)
            if child == NONE:
                child = store.add_node(graph, key, board.to_play)
            edge = store.add_edge(graph, node, child)
        batch.path_edges[row, depth] = edge
        node, depth = signed(graph.edges[edge].child), depth + 1


@kernel
def _add_waiting(graph: Graph, batch: Batch, row: int, change: int) -> None:
    for depth in range(batch.depths[row]):
        graph.edges[batch.path_edges[row, depth]].waiting += change


@kernel
def _back_up(graph: Graph, tuning: Tuning, batch: Batch, row: int) -> None:
    for depth in range(batch.depths[row] - 1, -1, -1):
        graph.edges[batch.path_edges[row, depth]].visits += 1
        formulas.recompute(graph, batch.path_nodes[row, depth], tuning)


@kernel
def _set_own(graph: Graph, index: int, value: float, lead: float, tuning: Tuning) -> None:
    graph.nodes[index].own_value, graph.nodes[index].own_lead = value, lead
    formulas.set_own_utility(graph, index, tuning)
    formulas.recompute(graph, index, tuning)


@inline_kernel
def _count(graph: Graph, index: int, board: Board, tuning: Tuning) -> None:
    """Gives a node the result of its finished game."""
    is_plain = board.removal == go.REMOVES_NOTHING
    owners = scoring.plain_ownership(board) if is_plain else scoring.ownership(board)
    lead = -board.komi
    for point in range(len(owners)):
        lead += owners[point]
        graph.ownership[index, point] = OWNED * board.to_play * owners[point]
    for action in range(graph.prior.shape[1]):
        graph.prior[index, action] = 0
    _set_own(graph, index, np.sign(board.to_play * lead), board.to_play * lead, tuning)


@kernel
def has_room(graph: Graph) -> bool:
    """For one more readout, which adds a node and at most an edge for each move."""
    header = graph.header[0]
    return header.nodes < len(graph.nodes) and header.edges + MAX_DEPTH <= len(graph.edges)


@kernel
def select(
    graph: Graph, question: Question, tuning: Tuning, batch: Batch, wanted: int
) -> tuple[int, int]:
    """Starts up to `wanted` readouts. Returns how many it started, and how many fill a row.

    The others have met the end of the game, and are finished already. It stops early at a node
    that waits for the network, and when the graph is full.
    """
    started = rows = 0
    while started < wanted and rows < len(batch.boards) and has_room(graph):
        ending = _descend(graph, question, tuning, batch, rows)
        if ending == _BLOCKED:
            break
        started += 1
        board, depth = batch.boards[rows], batch.depths[rows]
        if ending == _NEW and depth and go.has_ended(board) and board.removal != go.REMOVES_DEAD:
            _count(graph, batch.path_nodes[rows, depth], board, tuning)
            ending = _KNOWN
        if ending == _KNOWN:
            _back_up(graph, tuning, batch, signed(rows))
        else:
            _add_waiting(graph, batch, signed(rows), signed(1))
            rows += 1
    return started, rows


@inline_kernel
def _apply_bans(question: Question, board: Board, ply: int, allowed: np.ndarray) -> None:
    """If they leave nothing, they leave a pass."""
    bans, left = question.bans[(1 - board.to_play) // 2], 0
    for action in range(len(allowed)):
        allowed[action] *= bans[action] <= ply
        left += allowed[action]
    allowed[-1] |= left == 0


@kernel
def encode(question: Question, batch: Batch, rows: int) -> None:
    """Fills the network's inputs, and narrows `allowed` to the moves that are searched."""
    for row in range(rows):
        board, allowed, passes = batch.boards[row], batch.allowed[row], batch.boards[row].passes
        batch.symmetry[row] = leaves.draw_symmetry(batch.dice)
        where = batch.permutations[batch.symmetry[row]]
        if board.removal == go.REMOVES_DEAD:  # Or the network would expect dead stones to count.
            board.passes = 0
        features.encode(batch.feature_set, board, allowed, where, batch.planes[row])
        board.passes = passes
        # `pass_points` come with half a point for the last move, which is not due at the end.
        unused = 0.5 * board.pass_points * go.has_ended(board)
        batch.komi[row] = unused - board.to_play * board.komi
        leaves.restrict_moves(board, question.fill_eyes, allowed, question.pass_early)
        if batch.depths[row] < question.banned_plies:
            _apply_bans(question, board, batch.depths[row], allowed)


@inline_kernel
def _open(graph: Graph, index: int, board: Board, is_root: bool) -> None:
    """Settles which move is tried first from a node that has its prior and ownership."""
    node, prior = graph.nodes[index], graph.prior[index]
    if go.has_ended(board) and not is_root:  # The network's view stands for the count.
        for action in range(len(prior)):
            prior[action] = 0
    if board.removal == go.REMOVES_DEAD and prior[-1] > 0:
        clarity = 0
        for owner in graph.ownership[index]:
            clarity += abs(signed(owner))
        if clarity > _CLEAR_OWNERSHIP * OWNED * board.width**2:
            for action in range(len(prior)):
                prior[action] *= 1 - _PASS_PRIOR
            prior[-1] += _PASS_PRIOR
    # After a pass, look first at what a second one would settle.
    may_end = board.passes > 0 and prior[-1] > 0
    node.next_action = len(prior) - 1 if may_end else store.likeliest_untried(prior)


@kernel
def finish(
    graph: Graph,
    tuning: Tuning,
    batch: Batch,
    logits: np.ndarray,
    values: np.ndarray,
    leads: np.ndarray,
    ownership: np.ndarray,
) -> bool:
    """Gives each row's node the network's answers, and backs them up. False if any is no number."""
    is_finite = True
    for row in range(len(values)):
        board, depth = batch.boards[row], batch.depths[row]
        index, where = batch.path_nodes[row, depth], batch.permutations[batch.symmetry[row]]
        is_finite &= leaves.set_prior(logits[row], where, batch.allowed[row], graph.prior[index])
        is_finite &= math.isfinite(values[row] + leads[row])
        if not is_finite:
            break
        for point in range(ownership.shape[1]):
            owner = ownership[row, where[point]]
            graph.ownership[index, point] = OWNED * (owner if -1 <= owner <= 1 else np.sign(owner))
        _open(graph, index, board, depth == 0)
        if depth == 0:
            graph.header[0].expected_lead = board.to_play * leads[row]
        _set_own(graph, index, np.float64(values[row]), np.float64(leads[row]), tuning)
        _add_waiting(graph, batch, row, signed(-1))
        _back_up(graph, tuning, batch, row)
    return is_finite
