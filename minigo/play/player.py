"""Decides the engine's move: how long to search, and when to pass or resign."""

import dataclasses
import math
import time
from collections.abc import Callable

import numpy as np

from minigo.config import GRAPH, EngineConfig, SearchConfig
from minigo.evaluator import Evaluator
from minigo.game import BLACK
from minigo.go import handicap
from minigo.go.position import Position
from minigo.play import endings
from minigo.play.endings import Ending
from minigo.play.search_terms import for_search
from minigo.search.analysis import Analysis, Candidate, Searcher
from minigo.search.graph.searcher import GraphSearcher

_RESIGN_AFTER_SHARE_OF_BOARD = 0.25  # Before that, a handicap alone may look hopeless.
# Late in a game, a short search of what a pass would allow may follow the main one.
_LATE_SHARE_OF_TIME = 0.7
_SECOND_LOOK_READOUTS = 400
_SECOND_LOOK_BYTES = 4 << 20


@dataclasses.dataclass(frozen=True)
class Limits:
    """When a search ends: at whichever of these comes first."""

    readouts: float
    deadline: float  # on the monotonic clock
    should_stop: Callable[[], bool] = lambda: False  # It is asked after each batch.

    def with_share_of_time(self, share: float) -> "Limits":
        now = time.monotonic()
        return dataclasses.replace(self, deadline=now + share * (self.deadline - now))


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
        self._config = config
        self._size = board_size
        self._resign_threshold = search.resign_threshold if config.resign else -math.inf
        # A position that was set up has few moves behind it, however full it is.
        search = dataclasses.replace(search, pass_early=True)

        def searcher(memory_bytes: int, threads: int) -> Searcher:
            if search.search != GRAPH:
                return Analysis(evaluator, search, board_size, memory_bytes, rng)
            return GraphSearcher(evaluator, search, board_size, memory_bytes, rng, threads=threads)

        memory = config.tree_memory_mb << 20
        aside = min(_SECOND_LOOK_BYTES, memory // 4)
        self.analysis = searcher(memory - aside, config.search_threads or 1)
        self._second_look = searcher(aside, threads=1)

    def start(
        self, position: Position, bans: np.ndarray | None = None, cleanup: bool = False
    ) -> None:
        """Turns `analysis` to a position, with the komi and the ending that its rules call for."""
        self.analysis.start(self._searched_position(position, cleanup), bans)

    def choose(
        self,
        position: Position,
        limits: Limits,
        bans: np.ndarray | None = None,
        cleanup: bool = False,
    ) -> Candidate | None:
        """The move, or None to resign. In `cleanup` it takes all dead stones before it passes."""
        self.start(position, bans, cleanup)
        by_agreement = self._is_by_agreement(position) and not cleanup
        is_late = by_agreement and endings.may_be_over(self.analysis.ownership())
        _search(self.analysis, limits.with_share_of_time(_LATE_SHARE_OF_TIME if is_late else 1))
        ending = Ending(position, self.analysis)
        if cleanup:
            return ending.in_cleanup()
        if bans is not None and bans[int(position.to_play != BLACK), -1]:  # It may not pass.
            move = ending.best
        elif by_agreement:
            move = self._end_by_agreement(position, ending, limits)
        else:
            move = ending.without_agreement()
        judged = max(move, ending.best, key=lambda each: each.value)
        return None if self._gives_up(self._searched_position(position), judged) else move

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

    def _searched_position(self, position: Position, cleanup: bool = False) -> Position:
        return for_search(position, self._is_by_agreement(position) and not cleanup)

    def _is_by_agreement(self, position: Position) -> bool:
        """Whether dead stones will come off without being captured."""
        if self._config.cgos_mode:
            return False
        return position.rules.agrees_on_dead if position.rules else self._config.kgs_mode

    def _end_by_agreement(self, position: Position, ending: Ending, limits: Limits) -> Candidate:
        answer = ending.winning_answer() if self._config.kgs_mode else None
        return answer or ending.by_agreement(lambda: self._search_after_pass(position, limits))

    def _search_after_pass(self, position: Position, limits: Limits) -> Searcher:
        """A short search in which the opponent moves next, and must try something."""
        after = position.copy()
        after.give_turn(-position.to_play)
        bans = np.zeros((2, self._size**2 + 1), np.int64)
        bans[:, -1] = 1
        self._second_look.start(self._searched_position(after), bans)
        readouts = min(_SECOND_LOOK_READOUTS, math.ceil(self.analysis.readouts / 3))
        _search(self._second_look, Limits(readouts, limits.deadline))
        return self._second_look

    def _gives_up(self, searched: Position, best: Candidate) -> bool:
        if self._resign_threshold <= -1:
            return False
        area, side = searched.board_size**2, searched.to_play
        lost_for_good = (searched.pass_alive() == -side).sum()
        if area - 2 * lost_for_good - side * searched.board.komi < 0:
            return True
        is_late = np.count_nonzero(searched.stones) >= _RESIGN_AFTER_SHARE_OF_BOARD * area
        return bool(is_late and best.visits and best.value < self._resign_threshold)


def _search(searcher: Searcher, limits: Limits) -> None:
    started, batches = time.monotonic(), 0
    with searcher.helped(limits.readouts):
        while searcher.readouts < limits.readouts:
            searcher.think(limits.readouts - searcher.readouts)
            now, batches = time.monotonic(), batches + 1
            left = limits.deadline - now
            if limits.should_stop() or left < (now - started) / batches:
                return
            if batches % 16 == 0 and left < math.inf:  # Saves time once no move can catch up.
                first, second, *_ = [*searcher.visits(), 0, 0]
                if first - second > left * searcher.readouts / (now - started):
                    return
