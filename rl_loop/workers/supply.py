"""The loop's supply of games: its workers, their queues, and the windows that those fill."""

import contextlib
import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Iterator

from minigo import board_mix, files
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.mixed_window import MixedWindow
from preprocessing.schema import Examples, Shape
from rl_loop import console, pacing
from rl_loop.background.lane import Lane
from rl_loop.background.read_ahead import ReadAhead
from rl_loop.config import LoopConfig
from rl_loop.pacing import Appetite, Pacer
from rl_loop.replay import Replay
from rl_loop.run import game_source
from rl_loop.run.housekeeping import Housekeeper
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.workers import groups, launch
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import MAX_BACKLOG

_HOLDOUT_EXAMPLES = 2048
_HOLDOUT_WINDOW = WindowConfig(window_scale=_HOLDOUT_EXAMPLES, window_memory_mb=8)
_HOLDOUT_POLL_SECONDS = 0.25
_WORKER_NICENESS = 19  # The trainer takes what it needs, and self-play gets the rest.
_SHARDS_AT_THE_END = 256


StartWorkers = Callable[[list[ProducerConfig], Pace], Pool]


@dataclasses.dataclass
class GameSupply:
    """The workers of one stage, and the windows that their games fill.

    `show_wanted` tells producers elsewhere how many more games the trainer waits for. `chores` is
    the lane for that and for pruning.
    """

    workers: Pool
    training: ReadAhead
    holdout: ReadAhead
    housekeeper: Housekeeper
    pacer: Pacer
    state: LoopState
    show_wanted: Callable[[int], None]
    chores: Lane
    search_threads: int = 1  # of each worker
    backlog: int = 0  # the shards that `take_games` left waiting
    _taken: int = 0  # shards
    _reading_seconds: float = 0.0  # that the state has been told of
    _has_warned: bool = False

    @property
    def windows(self) -> MixedWindow:
        return self.training.replay.windows

    def check(self) -> None:
        """Replaces dead workers. Raises if they cannot play, or if the disk is nearly full."""
        self.housekeeper.require_space()
        self.chores.check()
        self.workers.check()

    def take_games(self, trainer: Appetite, should_stop: Callable[[], bool]) -> None:
        """Moves as many games into the window as the pacer wants, and paces the workers."""
        pacer = self.pacer
        with self._timing():
            while self.holdout.take():
                pass
            while pacer.wants_games(trainer, len(self.windows)) and (positions := self._take()):
                pacer.earn(positions)
        looks, self.backlog = self.training.looks, self.training.backlog()
        workers = len(self.workers.workers)
        unseen = pacer.unseen_shards(looks, self.workers.output().shards, workers)
        self.workers.keep_pace(self.backlog + unseen, pacer.lead_now(trainer))
        excess = pacer.excess_shards(
            backlog=self.backlog,
            taken=self._taken,
            workers=workers,
            search_threads=self.search_threads,
        )
        if excess and not self._has_warned:
            self._has_warned = True
            console.warn("games come faster than training uses them, so sample reuse falls")
        for _ in range(excess):
            self.wait()
            with self._timing():
                if should_stop() or not self._take():
                    break

    def wait(self) -> None:
        """Until there are games to take, but only briefly."""
        with self.state.timing("waiting"):
            self.training.wait()

    def expect(self, games: int) -> None:
        self.chores.submit(functools.partial(self.show_wanted, games))

    def held_out(self) -> dict[int, Examples]:
        """The newest such positions of each board that has any. Larger boards give fewer."""
        windows = self.holdout.replay.windows.by_board
        counts = {size: _HOLDOUT_EXAMPLES * min(windows) ** 2 // size**2 for size in windows}
        return {size: each.newest(counts[size]) for size, each in windows.items() if len(each)}

    def stop(self) -> None:
        """Ends the workers and counts their last games, so that the totals match the files.

        A long queue is somebody else's work, and could take hours to read, so it stays.
        """
        self.workers.stop()
        ours_at_most = max(_SHARDS_AT_THE_END, 2 * MAX_BACKLOG * len(self.workers.workers))
        with self._timing():
            self.holdout.take_rest(most_shards=math.inf)
            self.pacer.earn(self.training.take_rest(most_shards=self.pacer.lead + ours_at_most))

    def prune(self, after: Lane) -> None:
        """Has old files deleted if that is due, once a lane has stored the checkpoint it has."""
        if self.housekeeper.is_due:
            job = self.housekeeper.job(self.training.replay, self.holdout.replay)
            after.submit(functools.partial(self.chores.submit, job))

    def prune_now(self) -> None:
        self.chores.wait()
        self.housekeeper.prune(self.training.replay, self.holdout.replay, now=True)

    def _take(self) -> int:
        positions = self.training.take()
        self._taken += positions > 0
        return positions

    @contextlib.contextmanager
    def _timing(self) -> Iterator[None]:
        """Intake is the block's work, and that of the readers' threads since the last block."""
        with self.state.timing("intake"):
            yield
        before, self._reading_seconds = self._reading_seconds, self.training.seconds
        self._reading_seconds += self.holdout.seconds
        self.state.note_work("intake", self._reading_seconds - before)


@contextlib.contextmanager
def started(
    run: RunDirectory,
    config: LoopConfig,
    state: LoopState,
    pacer: Pacer,
    should_stop: Callable[[], bool],
    start_workers: StartWorkers | None = None,
) -> Iterator[GameSupply]:
    """Starts the workers, by default where `config` says, and reloads the run's windows."""
    count = config.workers if pacing.progress(config, state) < 1 else 0
    orders, pace = [_orders(run, config)] * count, Pace(pacer.first_lead, _WORKER_NICENESS)
    shape, is_over = Shape.of(config.network), threading.Event()
    if config.stage_mix:
        state.keep_boards_apart(shape.board_size)

    def warn(message: str) -> None:
        files.require_unmoved(run.root)  # Then its shards are not damaged, and none is skipped.
        console.warn(message)

    def gives_up() -> bool:
        return is_over.is_set() or should_stop()

    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        source = enter(game_source.opened(run, config, state.selfplay.cursor, gives_up))
        if start_workers:
            workers = enter(start_workers(orders, pace))
        else:
            workers = enter(launch.start(orders, config.gpus, config.ray, pace))
        training = Replay(
            source.reader, state.selfplay, config.window, shape, warn, config.stage_mix
        )
        held_out = QueueReader(run.holdout, state.holdout.cursor)
        holdout = Replay(held_out, state.holdout, _HOLDOUT_WINDOW, shape, warn, config.stage_mix)
        games = GameSupply(
            workers=workers,
            training=enter(ReadAhead(training)),
            holdout=enter(ReadAhead(holdout, _HOLDOUT_POLL_SECONDS)),
            housekeeper=Housekeeper(run, config.storage),
            pacer=pacer,
            state=state,
            show_wanted=source.expect,
            chores=enter(Lane("chores")),
            search_threads=groups.search_threads(workers.workers[0].config) if count else 1,
        )
        stack.callback(is_over.set)  # No thread sits out an outage once the stage has failed.
        yield games


def _orders(run: RunDirectory, config: LoopConfig) -> ProducerConfig:
    return ProducerConfig(
        selfplay=config.selfplay,
        search=config.search,
        load_file=str(run.selfplay_weights),
        selfplay_dir=str(run.selfplay),
        holdout_dir=str(run.holdout),
        sgf_dir=str(run.sgf),
        holdout_pct=config.holdout_pct,
        games_per_shard=config.games_per_shard,
        sgf_every=config.sgf_every,
        by_hour=True,
        selfplay_threads=config.selfplay_threads,
        bigtable=config.bigtable,
        custom=config.custom,
        keras_backend=config.device.keras_backend,
        has_custom_trunk=bool(config.network.custom_trunk),
        run_dir=str(run.root),
        precision=config.device.precision,
        board_sizes=str(config.stage_mix or board_mix.NONE),
    )
