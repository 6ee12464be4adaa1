"""One readout in each of many games: descend to the leaves, then back up the network's answers."""

import math
from typing import NamedTuple

import numpy as np

from minigo import features
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.board import Board
from minigo.jit import inline_kernel, kernel
from minigo.search import gumbel
from minigo.search.tree import NO_NODE, ROOT, Tree, back_up, find_child, start_node

# An allowed move keeps a positive prior however much the network dislikes it.
_MIN_LOGIT = -60.0


class Settings(NamedTuple):
    """The part of `SearchConfig` that the kernels read."""

    candidates: int
    q_scale: float
    score_utility: float
    fill_eyes: bool


class Forest(NamedTuple):
    """The searches of G games, with up to M nodes each. Readout r of a game fills its node r."""

    boards: np.ndarray  # [G] BOARD, the roots
    readouts: np.ndarray  # [G] int64, after the root's own evaluation; negative to skip a game
    odds: np.ndarray  # [G, A] float64, exp of the root's noise
    nodes: np.ndarray  # [G, M] NODE
    prior: np.ndarray  # [G, M, A] float32


class Leaves(NamedTuple):
    """The positions that wait for the network, at most one for each game."""

    games: np.ndarray  # [G] int64, whose leaf each row holds
    symmetry: np.ndarray  # [G] int64, under which the network sees each row
    planes: np.ndarray  # [G, N*N, P] uint8
    komi: np.ndarray  # [G] float32, in the mover's favour
    allowed: np.ndarray  # [G, A] uint8, not turned
    permutations: np.ndarray  # [8, A] int32
    board: np.ndarray  # [1] BOARD, scratch
    scores: np.ndarray  # [A] float64, scratch


@kernel
def restrict_moves(board: Board, fill_eyes: bool, moves: np.ndarray) -> int:
    """Strikes time-wasting moves from the legal `moves`, and returns how many remain.

    This is all the Go knowledge in search: do not fill your own true eye, and do not be the first
    to pass while fewer moves than half the board have been played, unless nothing else is left.
    """
    count = 0
    for row in range(board.width):
        for col in range(board.width):
            action = row * board.width + col
            if moves[action] and not fill_eyes and go.is_own_eye(board, go.cell_at(row, col)):
                moves[action] = 0
            count += moves[action] != 0
    area = board.width * board.width
    may_pass = count == 0 or board.passes > 0 or board.num_moves >= area // 2
    moves[area] = may_pass
    return count + may_pass


@kernel
def _score_leaf(
    tree: Tree, leaf: int, value: float, lead: float, width: int, settings: Settings
) -> None:
    # A lead of 4/3 of the board's width, 12 points on 9x9, earns half of `score_utility`.
    bonus = settings.score_utility * (2 / math.pi) * math.atan(0.75 * lead / width)
    tree.nodes[leaf].value = value
    tree.nodes[leaf].utility = value + bonus
    back_up(tree, leaf)


@inline_kernel
def _descend(forest: Forest, game: int, readout: int, leaves: Leaves, settings: Settings) -> int:
    """Walks to a new node or the game's end, playing the moves on the scratch board."""
    tree, board = Tree(forest.nodes[game], forest.prior[game]), leaves.board[0]
    go.copy_board(forest.boards[game], board)
    parent, action = NO_NODE, -1
    if readout > 0:
        candidates = min(settings.candidates, tree.nodes[ROOT].num_actions)
        visits = gumbel.scheduled_visits(candidates, forest.readouts[game], readout - 1)
        parent = ROOT
        action = gumbel.root_action(
            tree, visits, forest.odds[game], settings.q_scale, leaves.scores
        )
        while True:
            go.play(board, action)
            child = find_child(tree, parent, action)
            if child == NO_NODE:
                break
            if tree.nodes[child].num_actions == 0:
                return child
            parent = child
            action = gumbel.interior_action(tree, parent, settings.q_scale, leaves.scores)
    start_node(tree, readout, parent, action)
    return readout


@kernel
def select_leaves(forest: Forest, readout: int, leaves: Leaves, settings: Settings) -> int:
    """Starts readout number `readout` of each game, and returns how many leaves need the network.

    Readout 0 is the root. A readout that reaches the end of its game is scored here.
    """
    board = leaves.board[0]
    count = 0
    for game in range(len(forest.boards)):
        if readout > forest.readouts[game]:
            continue
        tree = Tree(forest.nodes[game], forest.prior[game])
        leaf = _descend(forest, game, readout, leaves, settings)
        if leaf != readout:
            back_up(tree, leaf)
        elif leaf != ROOT and go.has_ended(board):
            lead = board.to_play * scoring.score(board)
            _score_leaf(tree, leaf, np.sign(lead), lead, board.width, settings)
        else:
            moves, where = leaves.allowed[count], leaves.permutations[leaves.symmetry[count]]
            go.legal_moves(board, moves)
            features.encode(board, moves, where, leaves.planes[count])
            tree.nodes[leaf].num_actions = restrict_moves(board, settings.fill_eyes, moves)
            leaves.komi[count] = -board.to_play * board.komi
            leaves.games[count] = game
            count += 1
    return count


@kernel
def _set_prior(logits: np.ndarray, where: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> None:
    """A softmax over the allowed moves, turned back from the network's view."""
    top = np.float32(-np.inf)
    for action in range(len(out)):
        if allowed[action]:
            top = max(top, logits[where[action]])
    total = 0.0
    for action in range(len(out)):
        out[action] = 0
        if allowed[action]:
            out[action] = math.exp(max(np.float32(_MIN_LOGIT), logits[where[action]] - top))
            total += out[action]
    for action in range(len(out)):
        out[action] *= np.float32(1 / total)


@kernel
def expand_leaves(
    forest: Forest,
    readout: int,
    leaves: Leaves,
    logits: np.ndarray,
    values: np.ndarray,
    leads: np.ndarray,
    settings: Settings,
) -> None:
    """Finishes the readouts that `select_leaves` started, given the network's answers."""
    for row in range(len(values)):
        game = leaves.games[row]
        tree, width = Tree(forest.nodes[game], forest.prior[game]), forest.boards[game].width
        where = leaves.permutations[leaves.symmetry[row]]
        _set_prior(logits[row], where, leaves.allowed[row], tree.prior[readout])
        _score_leaf(tree, readout, np.float64(values[row]), np.float64(leads[row]), width, settings)


@kernel
def conclude(
    forest: Forest, settings: Settings, actions: np.ndarray, policy: np.ndarray, values: np.ndarray
) -> None:
    """Fills in each searched game's move, policy target and value."""
    for game in range(len(forest.boards)):
        if forest.readouts[game] >= 0:
            tree = Tree(forest.nodes[game], forest.prior[game])
            actions[game], values[game] = gumbel.conclude(
                tree, forest.odds[game], settings.q_scale, policy[game]
            )
