"""Plays a network against itself, many games at once, and turns the games into lessons."""

import dataclasses

import numpy as np

from minigo import feature_sets, features, resignation, symmetries
from minigo.config import SEARCHES, SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator, UniformEvaluator
from minigo.game import TrainingGame, colour_of_move
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.position import finished_game
from minigo.search.batch import SKIP, Search
from minigo.search.tree import SearchResult

# A few games get a far-off komi, which teaches the network to play from ahead and from behind.
_WIDE_KOMI_RATE = 0.05
_WIDE_KOMI_FACTOR = 8
# A decided game is played out for its ownership and score, but mostly without search if the
# search method allows that.
_DECIDED_VALUE = 0.95
_DECIDED_PLIES = 4
_DECIDED_SEARCH_RATE = 0.15
_VALUE_DECAY = 0.85


def value_targets(values: np.ndarray, outcome: float, outcome_weight: float) -> np.ndarray:
    """Blends a game's result with the search values that came after each move.

        later[t]  = (1 - decay) * values[t] + decay * later[t + 1],   later[T] = outcome
        target[t] = outcome_weight * outcome + (1 - outcome_weight) * later[t]

    The result alone is one noisy bit shared by the whole game. All values are Black's.
    """
    later = np.empty(len(values))
    average = outcome
    for move in reversed(range(len(values))):
        average = later[move] = (1 - _VALUE_DECAY) * values[move] + _VALUE_DECAY * average
    return (outcome_weight * outcome + (1 - outcome_weight) * later).astype(np.float32)


@dataclasses.dataclass
class _Notes:
    """What search has said so far in one game."""

    may_resign: bool
    values: list[float] = dataclasses.field(default_factory=list)  # Black's, for every move
    searched: dict[int, float] = dataclasses.field(default_factory=dict)  # the mover's, by number
    policies: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)  # by move number
    evaluations: int = 0
    decided_plies: int = 0

    def add(self, value: float, evaluations: int, searched: bool) -> None:
        """For the next move, with the mover's value."""
        if searched:
            self.searched[len(self.values)] = value
        self.values.append(colour_of_move(len(self.values)) * value)
        self.evaluations += evaluations
        self.decided_plies = self.decided_plies + 1 if abs(value) > _DECIDED_VALUE else 0


class SelfPlay:
    """Self-play games that advance together.

    Keeps `parallel_games` games going, and starts `num_games` in all (None: no end).
    """

    def __init__(
        self,
        config: SelfPlayConfig,
        search: SearchConfig,
        rng: np.random.Generator,
        num_games: int | None = None,
    ) -> None:
        slots = min(config.parallel_games, num_games or config.parallel_games)
        self._config = config
        self.readouts = search.num_readouts
        self.resign_threshold = search.resign_threshold  # It may be moved between steps.
        self._resigns = search.resign_threshold > resignation.NEVER
        self._rng = rng
        self._search = Search(search, config.board_size, slots, rng)
        self._boards = go.new_boards(slots, config.board_size, config.komi)
        self._unstarted = np.inf if num_games is None else num_games
        self._playing: dict[int, _Notes] = {}
        self.evaluations = 0  # so far, in unfinished games too
        for slot in range(slots):
            self._start_game(slot)

    @property
    def done(self) -> bool:
        return not self._playing

    def step(self, evaluator: Evaluator, player: str = "minigo") -> list[TrainingGame]:
        """Plays one move in every game, and returns the games that this finished."""
        readouts = np.full(len(self._boards), SKIP)
        full = np.zeros(len(self._boards), bool)
        for slot, notes in self._playing.items():
            readouts[slot], full[slot] = self._effort(notes)
        if self._config.fastplay_frequency:  # Visits without noise must not get into a target.
            self._search.forget(np.flatnonzero(full))
        result = self._search.run(self._boards, evaluator, readouts, explore=full)
        self.evaluations += int(result.evaluations.sum())

        actions, resigning = np.full(len(self._boards), SKIP), set()
        values, evaluations = result.value.tolist(), result.evaluations.tolist()
        for slot, notes in self._playing.items():
            searched, move_number = readouts[slot] > 0, len(notes.values)
            action = self._choose(slot, move_number, result)
            if full[slot]:
                notes.policies[move_number] = result.policy[slot].astype(np.float32)
            notes.add(values[slot], evaluations[slot], searched)
            if searched and notes.may_resign and values[slot] < self.resign_threshold:
                resigning.add(slot)
            else:
                actions[slot] = action

        finished = []
        over = np.flatnonzero(scoring.advance(self._boards, actions)).tolist()
        for slot in sorted({*over, *resigning}):
            played = self._finish_game(slot, player, evaluator.input_features, slot in resigning)
            finished.append(played)
            self._start_game(slot)
        return finished

    def _effort(self, notes: _Notes) -> tuple[int, bool]:
        """The next move's readouts, and whether that is a full search, with noise and a record."""
        config, rng = self._config, self._rng
        decided = notes.decided_plies >= _DECIDED_PLIES and self._search.method.skips_decided_games
        if decided and rng.random() >= _DECIDED_SEARCH_RATE:
            return 0, False
        if notes.values and config.fastplay_frequency and rng.random() < config.fastplay_frequency:
            return min(config.fastplay_readouts, self.readouts), False
        return self.readouts, True

    def _start_game(self, slot: int) -> None:
        if self._unstarted == 0:
            return
        self._unstarted -= 1
        config = self._config
        wide = self._rng.random() < _WIDE_KOMI_RATE
        spread = config.komi_stddev * (_WIDE_KOMI_FACTOR if wide else 1)
        komi = config.komi + round(2 * self._rng.normal(scale=spread)) / 2
        self._boards[slot] = go.new_boards(1, config.board_size, komi, config.max_game_length)[0]
        may_resign = self._resigns and self._rng.random() >= config.resign_disable_pct
        self._playing[slot] = _Notes(may_resign)

    def _choose(self, slot: int, move_number: int, result: SearchResult) -> int:
        """The move that search chose, unless the opening is varied."""
        odds = self._search.method.opening_odds(self._config, move_number, result, slot)
        if odds is not None and odds.any():
            return int(self._rng.choice(len(odds), p=odds / odds.sum()))
        return int(result.action[slot])

    def _finish_game(
        self, slot: int, player: str, input_features: str, resigned: bool
    ) -> TrainingGame:
        board, notes = self._boards[slot], self._playing.pop(slot)
        game = finished_game(board, player, player, int(board.to_play) if resigned else 0)
        # The position in which a player resigns has no move, but it was searched.
        moves = np.array(game.moves + (game.board_size**2,) * resigned)
        size, length = game.board_size, len(moves)
        legal = np.empty((length, size * size + 1), np.uint8)
        num_planes = feature_sets.num_planes(input_features)
        planes = np.empty((length, size * size, num_planes), np.uint8)
        start, identity = go.new_boards(1, size, game.komi)[0], symmetries.permutations(size)[0]
        features.encode_game(
            feature_sets.number(input_features), start, moves, identity, legal, planes
        )
        targets = value_targets(np.array(notes.values), game.winner, self._config.outcome_weight)
        recorded = np.array(list(notes.policies))
        tests_resigning = self._resigns and not notes.may_resign
        return TrainingGame(
            game,
            game_id=self._rng.bytes(8).hex(),
            input_features=input_features,
            evaluations=notes.evaluations,
            ownership=scoring.ownership(board),
            move_numbers=recorded,
            planes=planes[recorded].reshape(len(recorded), size, size, num_planes),
            legal=legal[recorded],
            policy=np.stack(list(notes.policies.values())),
            value=targets[recorded],
            bleakest=resignation.bleakest(notes.searched, game.winner) if tests_resigning else None,
            estimates=tuple(notes.values),
        )


def self_play(
    evaluator: Evaluator,
    games: int,
    config: SelfPlayConfig | None = None,
    search: SearchConfig | None = None,
    *,
    seed: int | None = None,
) -> list[TrainingGame]:
    """Plays an evaluator against itself, and returns the games with their training targets."""
    if games < 1:
        raise InputError(f"self-play needs at least one game, not {games}")
    rng = np.random.default_rng(seed)
    playing = SelfPlay(config or SelfPlayConfig(), search or SearchConfig(), rng, games)
    finished: list[TrainingGame] = []
    while not playing.done:
        finished += playing.step(evaluator)
    return finished


def warm_up() -> None:
    """Uses the kernels of self-play and of each search method once."""
    config = SelfPlayConfig(board_size=5)
    for method in SEARCHES:
        self_play(UniformEvaluator(), 1, config, SearchConfig(1, search=method), seed=0)
