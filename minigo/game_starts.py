"""How self-play games begin: their komi, handicap stones and odd openings.

A network that sees only its own favourite lines at one komi misjudges the games of people. So some
games begin with an *opening* that is neither searched nor recorded:

    handicap   Black's stones, between which White passes
    odd        a few random moves, then moves drawn from the policy, by one side more carelessly

With `fair_komi`, most games get their komi when the opening ends, from the network's lead there.
"""

import numpy as np

from minigo import feature_sets, features, symmetries
from minigo.config import SelfPlayConfig
from minigo.evaluator import Evaluator, checked_prediction
from minigo.go import handicap
from minigo.go.openings import random_opening
from minigo.go.position import legal_moves
from minigo.search.tree import SearchResult

MAX_FAIR_KOMI = 30.0  # A larger lead stays in the game. Integers reach just this far.
HANDICAP_KOMI = 0.5

_WIDE_KOMI_FACTOR = 8
_FAIR_SHARE_OF_HANDICAPS = 0.5
_FAIR_SHARE_OF_ODD_OPENINGS = 0.75
# A lead that falls by one for each point of komi would need one round.
_FAIR_KOMI_ROUNDS = 2
_MEAN_ODD_MOVES = 0.12  # for each point of the board
_MAX_TEMPERATURE = 2.0
_DRAWN = -1  # in place of a move that is fixed beforehand


class GameStarts:
    """The openings of the games in some slots."""

    def __init__(self, config: SelfPlayConfig, slots: int, rng: np.random.Generator) -> None:
        self._config = config
        self._rng = rng
        size = config.board_size
        # Search allows a first pass from half of the board on, and a game needs a recorded move.
        self._longest = min(size * size // 2, config.max_game_length or size * size) - 1
        self.lengths = np.zeros(slots, np.int64)  # of each opening, in moves
        self._moves = np.full((slots, self._longest), _DRAWN)
        self._temperatures = np.ones((slots, 2))  # Black's and White's
        self._gets_fair_komi = np.zeros(slots, bool)
        self._komi_offsets = np.zeros(slots)

    def begin(self, slot: int) -> float:
        """Draws the start of a new game, and returns its komi for now."""
        config, rng = self._config, self._rng
        is_wide = rng.random() < config.wide_komi_pct
        spread = config.komi_stddev * (_WIDE_KOMI_FACTOR if is_wide else 1)
        self._komi_offsets[slot] = offset = round(2 * rng.normal(scale=spread)) / 2
        self.lengths[slot], self._gets_fair_komi[slot] = 0, config.fair_komi
        if not (config.handicap_pct or config.odd_opening_pct):
            return config.komi + offset

        komi, kind = config.komi, rng.random()
        if kind < config.handicap_pct:
            self._begin_with_handicap(slot)
            komi = HANDICAP_KOMI if config.fair_komi else komi
        elif kind < config.handicap_pct + config.odd_opening_pct:
            self._begin_oddly(slot)
        return komi + offset

    def impose(self, slots: np.ndarray, numbers: np.ndarray, result: SearchResult) -> None:
        """Puts the next moves of some openings into `result`. `numbers` counts the moves so far."""
        priors, temperatures = result.prior[slots], self._temperatures[slots, numbers % 2]
        with np.errstate(divide="ignore"):
            logits = np.log(priors) / temperatures[:, None]
        drawn = (logits + self._rng.gumbel(size=logits.shape)).argmax(axis=1)
        fixed = self._moves[slots, numbers]
        result.action[slots] = np.where(fixed == _DRAWN, drawn, fixed)

    def settle_komi(self, boards: np.ndarray, slots: np.ndarray, evaluator: Evaluator) -> None:
        """Makes komi fair, where that is wanted, in games whose openings have just ended."""
        slots = slots[self._gets_fair_komi[slots]]
        if len(slots):
            fair = fair_komi([boards[slot] for slot in slots], self._config.komi, evaluator)
            boards["komi"][slots] = fair + self._komi_offsets[slots]

    def _begin_with_handicap(self, slot: int) -> None:
        """From two stones up to half the board's width. Few are more common than many."""
        size, rng = self._config.board_size, self._rng
        stones = int(rng.integers(2, size // 2, size=2, endpoint=True).min())
        if stones <= handicap.max_stones(size) and rng.random() < 0.5:
            points = rng.permutation(handicap.fixed(size, stones))
        else:
            points = np.full(stones, _DRAWN)
        moves = np.full(2 * stones - 1, size * size)
        moves[::2] = points
        self._set_opening(slot, moves, _FAIR_SHARE_OF_HANDICAPS)
        self._temperatures[slot] = 1

    def _begin_oddly(self, slot: int) -> None:
        size, rng = self._config.board_size, self._rng
        moves = np.full(1 + int(rng.exponential(_MEAN_ODD_MOVES * size * size)), _DRAWN)
        random_moves = min(len(moves), int(rng.integers(size // 2, endpoint=True)))
        moves[:random_moves] = random_opening(size, random_moves, rng)
        self._set_opening(slot, moves, _FAIR_SHARE_OF_ODD_OPENINGS)
        self._temperatures[slot] = rng.permutation([1, rng.uniform(1, _MAX_TEMPERATURE)])

    def _set_opening(self, slot: int, moves: np.ndarray, fair_share: float) -> None:
        self.lengths[slot] = length = min(len(moves), self._longest)
        self._moves[slot, :length] = moves[:length]
        self._gets_fair_komi[slot] &= self._rng.random() < fair_share


def fair_komi(boards: list[np.ndarray], first_guess: float, evaluator: Evaluator) -> np.ndarray:
    """For each board, the multiple of 0.5 at which the network expects neither side to lead."""
    size = int(boards[0]["width"])
    planes = np.stack([_planes(board, evaluator.input_features) for board in boards])
    to_play = np.array([board["to_play"] for board in boards])
    komi, limit = np.full(len(boards), first_guess), min(MAX_FAIR_KOMI, size * size)
    for _ in range(_FAIR_KOMI_ROUNDS):
        answer = evaluator.evaluate(planes, (-to_play * komi).astype(np.float32))
        leads = to_play * checked_prediction(answer, len(boards), size).score
        komi = np.clip(komi + np.nan_to_num(leads), -limit, limit)  # Search reports divergence.
    return np.round(2 * komi) / 2


def _planes(board: np.ndarray, input_features: str) -> np.ndarray:
    size = int(board["width"])
    planes = np.empty((size * size, feature_sets.num_planes(input_features)), np.uint8)
    identity = symmetries.permutations(size)[0]
    features.encode(
        feature_sets.number(input_features), board, legal_moves(board), identity, planes
    )
    return planes.reshape(size, size, -1)
