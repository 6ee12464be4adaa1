"""Decides the engine's move: how long to search, and when to pass or resign."""

import dataclasses
import math
import time
from collections.abc import Callable

import numpy as np

from minigo.config import EngineConfig, SearchConfig
from minigo.evaluator import Evaluator
from minigo.game import BLACK
from minigo.go import handicap
from minigo.go.position import Position
from minigo.play import counting
from minigo.search.analysis import Analysis, Candidate

_HOPELESS = -0.95
_RESIGN_AFTER_SHARE_OF_BOARD = 0.25  # Before that, a handicap alone may look hopeless.
_CLEANUP_RISK = 0.2  # The value that capturing may cost before another move comes first.


@dataclasses.dataclass(frozen=True)
class Limits:
    """When a search ends: at whichever of these comes first."""

    readouts: float
    deadline: float  # on the monotonic clock
    should_stop: Callable[[], bool] = lambda: False  # It is asked after each batch.


class Player:
    """The engine's way of choosing moves on one board size. It keeps its tree between moves."""

    def __init__(
        self,
        evaluator: Evaluator,
        search: SearchConfig,
        config: EngineConfig,
        board_size: int,
        rng: np.random.Generator,
    ) -> None:
        self._evaluator = evaluator
        self._config = config
        self._size = board_size
        self._resign_threshold = search.resign_threshold if config.resign else -math.inf
        # A position that was set up has few moves behind it, however full it is.
        search = dataclasses.replace(search, pass_early=True)
        self.analysis = Analysis(evaluator, search, board_size, config.tree_memory_mb << 20, rng)

    def choose(
        self,
        position: Position,
        limits: Limits,
        bans: np.ndarray | None = None,
        cleanup: bool = False,
    ) -> Candidate | None:
        """The move, or None to resign. In `cleanup` it takes all dead stones before it passes."""
        self.analysis.start(position, bans)
        self._search(limits)
        passing, moves = position.board_size**2, self.analysis.candidates(at_least=2)
        stay = self.analysis.root()._replace(action=passing, line=(passing,))
        best = moves[0] if moves else stay
        stone = next((move for move in moves if move.action != passing), None)
        if cleanup and stone and (capture := self._capture(position, stone)):
            return capture
        if best.action == passing and stone and not self._may_pass(position, stone):
            best = stone
        if not cleanup and self._gives_up(position, best):
            return None
        is_answer = self._config.kgs_mode and position.board.passes > 0 and not cleanup
        return stay if is_answer and best.value > 0 and self._counted_lead(position) > 0 else best

    def handicap(self, stones: int) -> list[int]:
        """The standard points, and then the network's choices. They may be fewer than asked for."""
        position = Position(self._size, 0.5)
        standard = min(stones, handicap.max_stones(self._size))
        actions = handicap.fixed(self._size, standard) if standard else []
        while len(actions) < stones:
            position.set_up(dict.fromkeys(actions, BLACK), BLACK)
            self.analysis.start(position)
            points = [m.action for m in self.analysis.candidates(2) if m.action < self._size**2]
            if not points:
                break
            actions.append(points[0])
        return actions

    def _search(self, limits: Limits) -> None:
        analysis, started = self.analysis, time.monotonic()
        batches = 0
        while analysis.readouts < limits.readouts:
            analysis.think(limits.readouts - analysis.readouts)
            now, batches = time.monotonic(), batches + 1
            left = limits.deadline - now
            if limits.should_stop() or left < (now - started) / batches:
                return
            if batches % 16 == 0 and left < math.inf:  # Saves time once no move can catch up.
                first, second, *_ = [*analysis.visits(), 0, 0]
                if first - second > left * analysis.readouts / (now - started):
                    return

    def _counted_lead(self, position: Position) -> float:
        return position.to_play * counting.count(position, self._evaluator).score

    def _may_pass(self, position: Position, instead: Candidate) -> bool:
        """The opponent may pass too, and then have every stone on the board counted as alive."""
        lead = position.to_play * position.score()
        if lead > 0 or (lead == 0 and instead.value <= 0):
            return True
        return instead.value < _HOPELESS and self._counted_lead(position) < 0

    def _gives_up(self, position: Position, best: Candidate) -> bool:
        if self._resign_threshold <= -1:
            return False
        area, side = position.board_size**2, position.to_play
        lost_for_good = (position.pass_alive() == -side).sum()
        if area - 2 * lost_for_good - side * position.board.komi < 0:
            return True
        is_late = np.count_nonzero(position.stones) >= _RESIGN_AFTER_SHARE_OF_BOARD * area
        return bool(is_late and best.visits and best.value < self._resign_threshold)

    def _capture(self, position: Position, stone: Candidate) -> Candidate | None:
        """A move towards taking the opponent's dead stones off, or None if there are none.

        Search alone would not get on with it, since it counts most of them as dead already.
        """
        stones = position.stones.ravel()
        dead = counting.count(position, self._evaluator).dead
        theirs = [chain for chain in dead if stones[chain[0]] != position.to_play]
        if not theirs:
            return None
        liberties = {point for chain in theirs for point in position.neighbours(chain)}
        safe = (
            move
            for move in self.analysis.candidates(at_least=len(stones))
            if move.action in liberties and move.value > stone.value - _CLEANUP_RISK
        )
        return next(safe, stone)
