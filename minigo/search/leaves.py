"""The positions at the end of readouts: what search may play there, and the network's view."""

import math
from typing import NamedTuple

import numpy as np

from minigo import feature_sets, features, symmetries
from minigo.config import SearchConfig
from minigo.errors import DivergedModelError
from minigo.evaluator import Evaluator, Prediction, checked_prediction
from minigo.game import MAX_BOARD_SIZE
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.board import Board
from minigo.jit import inline_kernel, kernel
from minigo.search.tree import ROOT, Tree, back_up
from minigo.stack import on_stack

# An allowed move keeps a positive prior however much the network dislikes it.
_MIN_LOGIT = -60.0
_MAX_ACTIONS = MAX_BOARD_SIZE**2 + 1
_LEHMER = np.uint64(0xD1342543DE82EF95)  # A good multiplier modulo 2^64 (Steele and Vigna).


class Rules(NamedTuple):
    """The part of `SearchConfig` that applies to a leaf, whichever search found it."""

    score_utility: float
    fill_eyes: bool
    pass_early: bool


class Leaves(NamedTuple):
    """Up to B positions that wait for the network."""

    rules: Rules
    games: np.ndarray  # [B] int64, which tree each row is from
    nodes: np.ndarray  # [B] int64, its node there
    to_play: np.ndarray  # [B] int64
    symmetry: np.ndarray  # [B] int64, under which the network sees each row
    dice: np.ndarray  # [1] uint64, the state that symmetries are drawn from; 0 turns nothing
    planes: np.ndarray  # [B, N*N, P] uint8
    komi: np.ndarray  # [B] float32, in the mover's favour
    allowed: np.ndarray  # [B, A] uint8, not turned
    permutations: np.ndarray  # [8, A] int32
    board: np.ndarray  # [1] BOARD, on which a readout plays its moves
    scores: np.ndarray  # [A] float64, scratch
    feature_set: int = -1  # by `feature_sets.number`, once the network is known


@kernel
def restrict_moves(
    board: Board, fill_eyes: bool, moves: np.ndarray, pass_early: bool = False
) -> int:
    """Strikes time-wasting moves from the legal `moves`, and returns how many remain.

    This is all the Go knowledge in search: do not fill your own true eye, and do not be the first
    to pass while fewer moves than half the board have been played, unless nothing else is left.
    """
    count = 0
    for row in range(board.width):
        for col in range(board.width):
            action, cell = np.uintp(row * board.width + col), go.cell_at(row, col)
            may_be_eye = go.is_walled_in(board, cell) * moves[action]  # One branch, seldom taken.
            if may_be_eye and not fill_eyes and go.is_own_eye(board, cell):
                moves[action] = 0
            count += moves[action] != 0
    area = board.width * board.width
    may_pass = pass_early or count == 0 or board.passes > 0 or board.num_moves >= area // 2
    moves[area] = may_pass
    return count + may_pass


def new_dice(config: SearchConfig, rng: np.random.Generator) -> np.ndarray:
    """[1] uint64, the state for `draw_symmetry`. It is 0 if nothing is to be turned."""
    dice = rng.spawn(1)[0].integers(1 << 62, size=1) * 2 + 1
    return (dice * config.use_random_symmetry).astype(np.uint64)


@inline_kernel
def draw_symmetry(dice: np.ndarray) -> int:
    dice[0] = np.multiply(dice[0], _LEHMER)
    return dice[0] >> np.uint64(61)


@inline_kernel
def _score(tree: Tree, leaf: int, value: float, lead: float, width: int, rules: Rules) -> None:
    # A lead of 4/3 of the board's width, 12 points on 9x9, earns half of `score_utility`.
    bonus = rules.score_utility * (2 / math.pi) * math.atan(0.75 * lead / width)
    tree.nodes[leaf].value = value
    tree.nodes[leaf].utility = value + bonus
    tree.nodes[leaf].lead = lead
    back_up(tree, leaf)


@inline_kernel
def add(leaves: Leaves, row: int, game: int, tree: Tree, leaf: int) -> bool:
    """Puts a new node, whose position is on `leaves.board`, into a row.

    If the game has ended there, it is scored and backed up instead, and the result is False.
    """
    board, rules = leaves.board[0], leaves.rules
    if leaf != ROOT and go.has_ended(board):
        lead = board.to_play * scoring.score(board)
        _score(tree, leaf, np.sign(lead), lead, board.width, rules)
        return False
    leaves.symmetry[row] = draw_symmetry(leaves.dice)
    moves = leaves.allowed[row]
    go.legal_moves(board, moves)
    where = leaves.permutations[leaves.symmetry[row]]
    features.encode(leaves.feature_set, board, moves, where, leaves.planes[row])
    tree.nodes[leaf].num_actions = restrict_moves(board, rules.fill_eyes, moves, rules.pass_early)
    leaves.komi[row] = -board.to_play * board.komi
    leaves.to_play[row] = board.to_play
    leaves.games[row] = game
    leaves.nodes[row] = leaf
    return True


@inline_kernel
def set_prior(logits: np.ndarray, where: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> bool:
    """A softmax over the allowed moves, turned back from the network's view. False if it fails."""
    actions, count = on_stack(np.uint16(0), _MAX_ACTIONS), 0
    for action in range(len(out)):
        actions[count], out[action] = action, 0
        count += allowed[action] != 0
    top = np.float32(-np.inf)
    for index in range(count):
        top = max(top, logits[np.uintp(where[actions[index]])])
    total = np.float32(0)
    for index in range(count):
        gap = logits[np.uintp(where[actions[index]])] - top
        out[actions[index]] = odds = np.exp(np.float32(_MIN_LOGIT) if gap < _MIN_LOGIT else gap)
        total += odds
    for action in range(len(out)):
        out[action] *= np.float32(1) / total
    return math.isfinite(total)


@kernel
def _expand(
    nodes: np.ndarray,
    prior: np.ndarray,
    leaves: Leaves,
    logits: np.ndarray,
    values: np.ndarray,
    leads: np.ndarray,
) -> bool:
    """False if the network's answers are not finite."""
    width, is_finite = leaves.board[0].width, True
    for row in range(len(values)):
        tree, leaf = Tree(nodes[leaves.games[row]], prior[leaves.games[row]]), leaves.nodes[row]
        where = leaves.permutations[leaves.symmetry[row]]
        is_finite &= set_prior(logits[row], where, leaves.allowed[row], tree.prior[leaf])
        is_finite &= math.isfinite(values[row] + leads[row])
        _score(tree, leaf, np.float64(values[row]), np.float64(leads[row]), width, leaves.rules)
    return is_finite


class LeafBatch:
    """Owns the `Leaves` of a search, and takes them to the network."""

    def __init__(
        self, config: SearchConfig, board_size: int, rows: int, rng: np.random.Generator
    ) -> None:
        self._size = board_size
        self.leaves = Leaves(
            Rules(float(config.score_utility), config.fill_eyes, config.pass_early),
            games=np.zeros(rows, np.int64),
            nodes=np.zeros(rows, np.int64),
            to_play=np.zeros(rows, np.int64),
            symmetry=np.zeros(rows, np.int64),
            dice=new_dice(config, rng),
            planes=np.zeros((rows, board_size**2, 0), np.uint8),  # until the network is known
            komi=np.zeros(rows, np.float32),
            allowed=np.zeros((rows, board_size**2 + 1), np.uint8),
            permutations=symmetries.permutations(board_size),
            board=go.new_boards(1, board_size, 0),
            scores=np.zeros(board_size**2 + 1),
        )

    def start(self, evaluator: Evaluator) -> Leaves:
        """The empty rows, with room for the evaluator's planes."""
        leaves, name = self.leaves, evaluator.input_features
        if leaves.feature_set != feature_sets.number(name):
            planes = np.zeros((*leaves.planes.shape[:2], feature_sets.num_planes(name)), np.uint8)
            self.leaves = leaves._replace(feature_set=feature_sets.number(name), planes=planes)
        return self.leaves

    def finish(
        self, evaluator: Evaluator, count: int, nodes: np.ndarray, prior: np.ndarray
    ) -> Prediction:
        """Evaluates the first `count` rows, and backs them up in [G, M] `nodes` and `prior`."""
        leaves = self.leaves
        planes = leaves.planes[:count].reshape(count, self._size, self._size, -1)
        answer = evaluator.evaluate(planes, leaves.komi[:count])
        answer = checked_prediction(answer, count, self._size)
        if not _expand(nodes, prior, leaves, answer.policy_logits, answer.value, answer.score):
            raise DivergedModelError("the model's outputs are not finite; its training diverged")
        return answer
