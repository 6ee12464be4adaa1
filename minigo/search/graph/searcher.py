"""The graph search of one position, on one thread or several."""

import concurrent.futures
import contextlib
import math
import threading
import zlib
from collections.abc import Iterator

import numpy as np

from minigo.config import SearchConfig
from minigo.errors import DivergedModelError
from minigo.evaluator import Evaluator, checked_ownership, checked_prediction
from minigo.go import board as go
from minigo.go.board import Board
from minigo.go.position import Position
from minigo.search import analysis
from minigo.search.analysis import Candidate
from minigo.search.graph import findings, formulas, pruning, readouts, store
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.readouts import Batch, Question
from minigo.search.graph.store import NONE

# Readouts that wait for the network know nothing of each other, so they are kept to this share of
# the root's visits. Below the smallest batch, the cost of a call to the network would show.
_WAITING_SHARE = 1 / 8
_SMALLEST_BATCH = 2
# How full the graph may be after a move, and after it has run out of room.
_KEPT_AFTER_MOVE = 0.75
_KEPT_WHEN_FULL = 0.5


def default_tuning(config: SearchConfig) -> Tuning:
    """Both kinds of score utility follow `score_utility`."""
    usual, factor = Tuning(), config.score_utility / SearchConfig.score_utility
    return usual._replace(
        steady_score=factor * usual.steady_score, centred_score=factor * usual.centred_score
    )


class GraphSearcher:
    """An `analysis.Searcher` that keeps what it knows from one position to the next.

    It takes at most `memory_bytes`, however many `threads` search.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        config: SearchConfig,
        board_size: int,
        memory_bytes: int,
        rng: np.random.Generator,
        *,
        threads: int = 1,
        tuning: Tuning | None = None,
    ) -> None:
        self._evaluator = evaluator
        self._config = config
        self._size = board_size
        self._tuning = tuning or default_tuning(config)
        # At least enough to keep the root's children through any pruning.
        least = 4 * (board_size**2 + readouts.MAX_DEPTH)
        capacity = max(least, memory_bytes // store.node_bytes(board_size))
        self.graph = store.new_graph(board_size, capacity)
        self._batches = [
            readouts.new_batch(config, board_size, evaluator.input_features, rng)
            for _ in range(threads)
        ]
        # The same threads help each time, since an evaluator keeps a workspace for each.
        self._helpers = concurrent.futures.ThreadPoolExecutor(max(1, threads - 1), "search")
        self._turn = threading.Condition()  # It guards the graph and all that follows.
        self._question = self._ask(go.new_boards(1, board_size, 0)[0], None)
        self._limit = math.inf  # of `_started`
        self._started = self._waiting = self.readouts = 0
        self._has_failed = False  # Then nodes may wait for good, and the graph must be cleared.

    def start(self, position: Position, bans: np.ndarray | None = None) -> None:
        self.start_on(position.board, bans)

    def start_on(self, board: Board, bans: np.ndarray | None = None) -> None:
        """As `start`, for a bare board."""
        graph, batch = self.graph, self._batches[0]
        self._question = question = self._ask(board, bans)
        key = readouts.key_of(question, question.root[0], batch.allowed[0], self._tuning)
        root = NONE if self._has_failed else store.find(graph, key)
        self._has_failed, self._waiting = False, 0
        if root != NONE and graph.prior[root].any():  # A finished game's node has no moves.
            pruning.keep_below(graph, root, _KEPT_AFTER_MOVE, self._tuning)
        else:
            pruning.clear(graph)
            self.think(1)
        self._started = self.readouts = 0

    def think(self, most: float = math.inf) -> None:
        if self._has_failed:
            raise _HelperFailedError
        self._make_batch(self._batches[0], most)

    @contextlib.contextmanager
    def helped(self, limit: float = math.inf) -> Iterator[None]:
        self._limit = limit
        helpers = [self._helpers.submit(self._help, batch) for batch in self._batches[1:]]
        try:
            yield
        finally:
            with self._turn:
                self._limit = 0
                self._turn.notify_all()
            concurrent.futures.wait(helpers)
            self._limit = math.inf
            for helper in helpers:
                helper.result()

    def action(self) -> int:
        """That of the first of the `candidates`, found more quickly."""
        with self._turn:
            root = self.graph.header[0].root
            edge = formulas.edge_to_play(self.graph, root, self._tuning)
            if edge == NONE:
                return int(self.graph.prior[root].argmax())
            return int(self.graph.edges[edge].action)

    def ownership(self) -> np.ndarray:
        with self._turn:
            return findings.ownership(self.graph)

    def root(self) -> Candidate:
        with self._turn:
            return findings.root(self.graph)

    def visits(self) -> list[int]:
        with self._turn:
            visits = self.graph.edges["visits"][findings.root_edges(self.graph)]
        return sorted(visits.tolist(), reverse=True)

    def candidates(self, at_least: int = 0) -> list[Candidate]:
        with self._turn:
            tried = findings.tried_moves(self.graph, self._tuning)
            root = findings.root(self.graph)
            prior = findings.untried_prior(self.graph, self._tuning)
        # A pass is searched if all else is banned, even if it is banned too.
        is_open = self._question.bans[int(self._question.root[0].to_play < 0)] == 0
        tried = [move for move in tried if is_open[move.action]]
        return tried + analysis.untried_moves(root, prior * is_open, at_least - len(tried))

    def _ask(self, board: Board, bans: np.ndarray | None) -> Question:
        bans = np.zeros((2, self._size**2 + 1), np.int64) if bans is None else bans.astype(np.int64)
        rules = (board.ko_rule, board.allows_suicide, board.removal, board.pass_points)
        salt = zlib.crc32(np.array([*rules, board.max_moves]).tobytes())
        return Question(
            root=np.array([board], go.BOARD),
            bans=bans,
            banned_plies=int(bans.max()),
            salt=salt,
            ban_salt=(1 + zlib.crc32(bans.tobytes(), salt)) << 20,
            fill_eyes=self._config.fill_eyes,
            pass_early=self._config.pass_early,
        )

    def _help(self, batch: Batch) -> None:
        while self._started < self._limit and not self._has_failed:
            self._make_batch(batch, math.inf)

    def _make_batch(self, batch: Batch, most: float) -> None:
        """If none can be begun, it waits until another thread's is finished."""
        try:
            with self._turn:
                rows = self._select(batch, most)
            if rows:
                self._evaluate(batch, rows)
        except BaseException:
            with self._turn:
                self._has_failed = True
                self._turn.notify_all()
            raise

    def _select(self, batch: Batch, most: float) -> int:
        graph, tuning, root = self.graph, self._tuning, self.graph.header[0].root
        visits = 0 if root == NONE else graph.nodes[root].visits
        size = max(_SMALLEST_BATCH, _WAITING_SHARE * visits / len(self._batches))
        wanted = int(min(most, size, 2 * len(batch.boards), max(0, self._limit - self._started)))
        started, rows = readouts.select(graph, self._question, tuning, batch, wanted)
        self._started += started
        self._waiting += rows
        self.readouts += started - rows
        if not started and self._waiting and not self._has_failed:
            self._turn.wait()
        elif not started and not self._waiting and not readouts.has_room(graph):
            pruning.keep_below(graph, root, _KEPT_WHEN_FULL, tuning)
        return rows

    def _evaluate(self, batch: Batch, rows: int) -> None:
        readouts.encode(self._question, batch, rows)
        planes = batch.planes[:rows].reshape(rows, self._size, self._size, -1)
        answer = self._evaluator.evaluate(planes, batch.komi[:rows])
        logits, value, lead, owners = checked_prediction(answer, rows, self._size)
        logits = logits / np.float32(self._tuning.prior_temperature)
        owners = checked_ownership(owners, rows, self._size)
        with self._turn:
            if not readouts.finish(self.graph, self._tuning, batch, logits, value, lead, owners):
                raise DivergedModelError(
                    "the model's outputs are not finite; its training diverged"
                )
            self._waiting -= rows
            self.readouts += rows
            self._turn.notify_all()


class _HelperFailedError(Exception):
    """Ends the main thread's search. `helped` then raises the helper's own error in its place."""
