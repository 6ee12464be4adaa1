"""Plays a network against itself, many games at once, and turns the games into lessons."""

import numpy as np

from minigo import feature_sets, features, game_notes, resignation, symmetries
from minigo.config import SEARCHES, SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator, UniformEvaluator
from minigo.game import Game, TrainingGame
from minigo.game_starts import GameStarts
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.position import finished_game
from minigo.search.batch import SKIP, Search
from minigo.search.tree import SearchResult

# A decided game is played out for its ownership and score, but mostly without search if the
# search method allows that.
_DECIDED_PLIES = 4
_DECIDED_SEARCH_RATE = 0.15


def value_targets(
    values: np.ndarray, outcome: float, outcome_weight: float, sharpness: float = 1.0
) -> np.ndarray:
    """Blends a game's result with the search values that came after each move.

        sharp[t]  = tanh(sharpness * artanh(values[t]))
        later[t]  = (1 - decay) * sharp[t] + decay * later[t + 1],   later[T] = outcome
        target[t] = outcome_weight * outcome + (1 - outcome_weight) * later[t]

    The result alone is one noisy bit shared by the whole game. Search values are steadier, but
    too cautious, and a network that learns from them makes the next ones more so. A `sharpness`
    above 1 offsets that. All values are Black's.
    """
    targets = np.empty(len(values), np.float32)
    with np.errstate(divide="ignore"):  # A certain win has infinite odds, and stays certain.
        sharp = np.tanh(sharpness * np.arctanh(np.array(values, np.float64).clip(-1, 1)))
    game_notes.blend_values(sharp, float(outcome), float(outcome_weight), targets)
    return targets


class SelfPlay:
    """Self-play games that advance together.

    Keeps `parallel_games` games going, and starts `num_games` in all (None: no end). Each game has
    a slot in the arrays. Python visits single games only at their start and end and in their
    opening, since a worker's threads share one GIL.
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
        self._empty = go.new_boards(1, config.board_size, config.komi, config.max_game_length)
        self._boards = self._empty.repeat(slots)
        self._notes = game_notes.Notes.blank(
            games=slots, moves=self._empty[0].max_moves, actions=config.board_size**2 + 1
        )
        self._starts = GameStarts(config, slots, rng)
        self._may_resign = np.zeros(slots, bool)
        self._unstarted = np.inf if num_games is None else num_games
        self._playing = np.zeros(0, np.int64)  # slots, from the oldest game to the newest
        self.evaluations = 0  # so far, in unfinished games too
        for slot in range(slots):
            self._start_game(slot)

    @property
    def done(self) -> bool:
        return not len(self._playing)

    def step(self, evaluator: Evaluator, player: str = "minigo") -> list[TrainingGame]:
        """Plays one move in every game, and returns the games that this finished."""
        moves_to_wait = self._starts.lengths[self._playing] - self._notes.lengths[self._playing]
        opening, beginning = self._playing[moves_to_wait > 0], self._playing[moves_to_wait == 0]
        if self._config.fair_komi and len(beginning):
            self._starts.settle_komi(self._boards, beginning, evaluator)
            self._search.method.forget(beginning)  # Their trees hold answers for another komi.
        readouts, full = self._efforts(opening)
        if self._config.fastplay_frequency:  # Visits without noise must not get into a target.
            self._search.forget(np.flatnonzero(full))
        result = self._search.run(self._boards, evaluator, readouts, explore=full)
        self.evaluations += int(result.evaluations.sum())
        self._vary_openings(result)
        if len(opening):
            self._starts.impose(opening, self._notes.lengths[opening], result)
        game_notes.note_moves(self._notes, result, readouts, full)

        resigning = self._may_resign & (readouts > 0) & (result.value < self.resign_threshold)
        actions = np.where(resigning | (readouts == SKIP), SKIP, result.action)
        over = scoring.advance(self._boards, actions) | resigning
        finished = []
        for slot in over.nonzero()[0].tolist():
            played = self._finish_game(slot, player, evaluator.input_features, resigning[slot])
            if len(played.move_numbers):
                finished.append(played)
            else:  # It ended in its opening, so another takes its place.
                self._unstarted += 1
            self._start_game(slot)
        return finished

    def _efforts(self, opening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's next readouts, and whether that is a full search, with noise and a record."""
        config, notes, slots = self._config, self._notes, self._playing
        readouts, full = np.full(len(self._boards), SKIP), np.zeros(len(self._boards), bool)
        readouts[slots], full[slots] = self.readouts, True
        readouts[opening], full[opening] = 0, False
        slots = slots[notes.num_records[slots] > 0]  # Every game gets at least one record.
        if self._search.method.skips_decided_games:
            decided = slots[notes.decided_plies[slots] >= _DECIDED_PLIES]
            unsearched = decided[self._rng.random(len(decided)) >= _DECIDED_SEARCH_RATE]
            readouts[unsearched], full[unsearched] = 0, False
        if config.fastplay_frequency:
            searched = slots[full[slots]]
            fast = searched[self._rng.random(len(searched)) < config.fastplay_frequency]
            readouts[fast], full[fast] = min(config.fastplay_readouts, self.readouts), False
        return readouts, full

    def _vary_openings(self, result: SearchResult) -> None:
        """Replaces some of the moves that search chose early in a game by drawn ones."""
        method, numbers = self._search.method, self._notes.lengths[self._playing]
        for slot in self._playing[numbers < method.opening_moves(self._config)].tolist():
            odds = method.opening_odds(self._config, result, slot)
            if odds is not None and odds.any():
                result.action[slot] = self._rng.choice(len(odds), p=odds / odds.sum())

    def _start_game(self, slot: int) -> None:
        if self._unstarted == 0:
            return
        self._unstarted -= 1
        config, komi = self._config, self._starts.begin(slot)
        game_notes.start_game(self._notes, self._boards, slot, self._empty, float(komi))
        self._may_resign[slot] = self._resigns and self._rng.random() >= config.resign_disable_pct
        self._playing = np.concatenate([self._playing, [slot]])

    def _finish_game(
        self, slot: int, player: str, input_features: str, resigned: bool
    ) -> TrainingGame:
        """The position in which a player resigns has no move, but it has its notes."""
        self._playing = self._playing[self._playing != slot]
        config, board, notes = self._config, self._boards[slot], self._notes
        game = finished_game(board, player, player, int(board.to_play) if resigned else 0)
        values, winner = notes.values[slot, : notes.lengths[slot]], game.winner
        recorded = notes.move_numbers[slot, : notes.num_records[slot]].copy()
        legal, planes = self._replayed(game, input_features)
        targets = value_targets(values, winner, config.outcome_weight, config.value_sharpness)
        tests_resigning = self._resigns and not self._may_resign[slot]
        return TrainingGame(
            game,
            game_id=self._rng.bytes(8).hex(),
            input_features=input_features,
            evaluations=int(notes.evaluations[slot]),
            ownership=scoring.ownership(board),
            move_numbers=recorded,
            planes=planes[recorded],
            legal=legal[recorded],
            policy=notes.policies[slot, : len(recorded)].copy(),
            value=targets[recorded],
            bleakest=(
                resignation.bleakest(notes.movers_values(slot), winner) if tests_resigning else None
            ),
            estimates=tuple(values.tolist()),
        )

    def _replayed(self, game: Game, input_features: str) -> tuple[np.ndarray, np.ndarray]:
        """The legal moves and the planes before each move, and before a resignation."""
        size = game.board_size
        moves = np.array(game.moves + (size * size,) * bool(game.resigned))
        legal = np.empty((len(moves), size * size + 1), np.uint8)
        planes = np.empty(
            (len(moves), size * size, feature_sets.num_planes(input_features)), np.uint8
        )
        features.encode_game(
            feature_set=feature_sets.number(input_features),
            board=self._empty.copy()[0],
            moves=moves,
            identity=symmetries.permutations(size)[0],
            legal=legal,
            planes=planes,
        )
        return legal, planes.reshape(len(moves), size, size, -1)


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
