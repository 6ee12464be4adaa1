"""One game with the engine in it, for any interface. GTP only turns text into these calls."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minigo import rule_sets
from minigo.config import ENGINE_SEARCH, EngineConfig, SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator
from minigo.game import BLACK, MAX_BOARD_SIZE, MIN_BOARD_SIZE, WHITE
from minigo.go.board import MAX_MOVES, has_ended
from minigo.go.final_count import FinalCount
from minigo.go.position import Position
from minigo.go.record import Record
from minigo.play import counting
from minigo.play.clock import Clock, TimeControl
from minigo.play.current_game import CurrentGame
from minigo.play.player import Limits, Player
from minigo.search.analysis import Searcher

_CGOS_SECONDS = 5.0
_PONDER_SECONDS = 300.0  # An opponent who has left must not keep the cores busy for good.


class Decision(NamedTuple):
    """A move that the engine has made."""

    number: int  # from 1
    action: int | None  # None if it resigned
    value: float  # the mover's, from -1 to 1
    readouts: int
    seconds: float


class Session:
    """The current game, its clocks, and the search that plays and analyses it.

    `fixed_size` is the only board that the evaluator takes, if there is just one. `caps_readouts`
    makes `num_readouts` a limit under a clock too.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        board_size: int,
        search: SearchConfig = ENGINE_SEARCH,
        config: EngineConfig | None = None,
        *,
        komi: float = 7.5,
        fixed_size: int | None = None,
        caps_readouts: bool = False,
        seed: int | None = None,
    ) -> None:
        self._evaluator = evaluator
        self._search = search
        self._config = config or EngineConfig()
        self._fixed_size = fixed_size
        self._caps_readouts = caps_readouts
        self._rng = np.random.default_rng(seed)
        self._time_control = TimeControl()
        rules = rule_sets.named(self._config.rules) if self._config.rules else None
        self.game = CurrentGame(board_size, komi, rules)  # Moves, komi and rules are changed there.
        self._start_afresh()

    @property
    def board_size(self) -> int:
        return self.game.record.board_size

    @property
    def analysis(self) -> Searcher:
        """The search, which can be looked into while it runs. Each new game has its own."""
        return self._player.analysis

    def plays_on(self, board_size: int) -> bool:
        is_allowed = MIN_BOARD_SIZE <= board_size <= MAX_BOARD_SIZE
        return is_allowed and self._fixed_size in (None, board_size)

    def new_game(self, board_size: int | None = None) -> None:
        """Empties the board and resets the clocks. Komi and rules stay."""
        self._require_board(board_size or self.board_size)
        self.game.clear(board_size)
        self._start_afresh()

    def load(self, record: Record) -> None:
        """Goes on from the end of a record, with fresh clocks."""
        self._require_board(record.board_size)
        self.game.load(record)
        self._start_afresh()

    def turn_to(self, record: Record) -> None:
        """Takes a record exactly as it is. On the same board, the search keeps what it knows."""
        self._require_board(record.board_size)
        is_same_board = record.board_size == self.board_size
        self.game.replace(record)
        if not is_same_board:
            self._start_afresh()

    def place_own_handicap(self, stones: int) -> list[int]:
        """Chooses and places Black's handicap stones. They may be fewer than asked for."""
        self.game.require_empty()
        if not 2 <= stones < self.board_size**2:
            raise InputError("invalid number of stones")
        actions = self._player.handicap(stones)
        self.game.place_handicap(actions)
        return actions

    def set_time_control(self, control: TimeControl) -> None:
        """Resets both clocks, for this game and those that follow."""
        self._time_control = control
        self.clocks = {side: Clock(control, self._config.lag_seconds) for side in (BLACK, WHITE)}

    def make_move(
        self,
        colour: int,
        *,
        bans: np.ndarray | None = None,
        cleanup: bool = False,
        readouts: int | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Decision:
        """Searches within the colour's time or readouts, and plays the move.

        `bans` are those of `Searcher.start`. In `cleanup` it captures all dead stones before it
        passes. `readouts` replaces `num_readouts`. `should_stop` is asked after each batch.
        """
        started, position = time.monotonic(), self.searchable_position(colour)
        seconds = self._seconds_for(position)
        counts_readouts = self._caps_readouts or seconds == math.inf
        limits = Limits(
            readouts=(readouts or self._search.num_readouts) if counts_readouts else math.inf,
            deadline=started + seconds,
            should_stop=should_stop,
        )
        move = self._player.choose(position, limits, bans, cleanup)
        if move:
            self.game.play(colour, move.action)
        seconds = time.monotonic() - started
        self.clocks[colour].spend(seconds)
        return Decision(
            number=int(position.board.num_moves) + 1,
            action=move.action if move else None,
            value=(move or self.analysis.root()).value,
            readouts=self.analysis.readouts,
            seconds=seconds,
        )

    def start_analysis(
        self, colour: int, bans: np.ndarray | None = None, *, ignores_passes: bool = False
    ) -> None:
        """Turns `analysis` to the current position. `think_until` then searches it.

        After a pass the network expects dead stones to count, unless the search `ignores_passes`.
        """
        position = self.searchable_position(colour)
        if ignores_passes:
            position.board.passes = 0
        self._player.start(position, bans)

    def think_until(self, should_stop: Callable[[], bool]) -> None:
        """Takes `analysis` further, on all its threads, asking `should_stop` at each batch."""
        with self.analysis.helped():
            while not should_stop():
                self.analysis.think()

    def ponder(self, should_stop: Callable[[], bool]) -> None:
        """Searches the opponent's choices while it thinks, if the settings ask for that."""
        position, deadline = self.game.position(), time.monotonic() + _PONDER_SECONDS
        if self._config.ponder and not has_ended(position.board) and not should_stop():
            self._player.start(position)
            self.think_until(lambda: should_stop() or time.monotonic() > deadline)

    def count(self) -> FinalCount:
        """The dead stones and the score, if the game ended now."""
        return counting.judge(self.game.position(), self._evaluator)

    def ownership(self) -> np.ndarray:
        """[N*N] for Black, as the network sees it without search."""
        return counting.network_ownership(self.game.position(), self._evaluator)

    def searchable_position(self, colour: int) -> Position:
        """The position with a colour to play, or an InputError if no move may follow."""
        position = self.game.position(colour)
        if position.board.num_moves >= MAX_MOVES:
            raise InputError(f"a game can have at most {MAX_MOVES} moves")
        return position

    def _require_board(self, board_size: int) -> None:
        if not self.plays_on(board_size):
            raise InputError(f"the model does not play on {board_size} lines")

    def _start_afresh(self) -> None:
        self._player = Player(
            self._evaluator, self._search, self._config, self.board_size, self._rng
        )
        self.set_time_control(self._time_control)

    def _seconds_for(self, position: Position) -> float:
        """Infinite if neither a setting nor a clock limits the move."""
        config = self._config
        fixed = config.seconds_per_move or (_CGOS_SECONDS if config.cgos_mode else math.inf)
        empty_points = int((position.stones == 0).sum())
        return min(fixed, self.clocks[position.to_play].budget(empty_points))
