"""The loop's supply of games: its workers, their queues, and the windows that those fill."""

import contextlib
import time
from collections.abc import Callable, Iterator

from minigo import files
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Examples, Shape
from rl_loop import console, pacing
from rl_loop.config import LoopConfig
from rl_loop.pacing import Appetite, Pacer
from rl_loop.replay import Replay
from rl_loop.run import game_source
from rl_loop.run.housekeeping import Housekeeper
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.workers import launch
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import MAX_BACKLOG

_HOLDOUT_EXAMPLES = 2048
_HOLDOUT_WINDOW = WindowConfig(window_scale=_HOLDOUT_EXAMPLES, window_memory_mb=8)
_WORKER_NICENESS = 19  # The trainer takes what it needs, and self-play gets the rest.
_SHARDS_AT_THE_END = 256


class GameSupply:
    """The workers of one stage, and the windows that their games fill.

    `expect` shows producers elsewhere how many more games the trainer waits for.
    """

    def __init__(
        self,
        workers: Pool,
        training: Replay,
        holdout: Replay,
        housekeeper: Housekeeper,
        pacer: Pacer,
        expect: Callable[[int], None],
    ) -> None:
        self.workers = workers
        self.window = training.window
        self.expect = expect
        self.backlog = 0  # the shards that `take_games` left waiting
        self._training = training
        self._holdout = holdout
        self._housekeeper = housekeeper
        self._pacer = pacer
        self._has_warned = False

    def check(self) -> None:
        """Replaces dead workers. Raises if they cannot play, or if the disk is nearly full."""
        self._housekeeper.require_space()
        self.workers.check()

    def take_games(self, trainer: Appetite, should_stop: Callable[[], bool]) -> None:
        """Moves as many games into the window as the pacer wants, and paces the workers."""
        pacer = self._pacer
        self._holdout.take_all()
        while pacer.wants_games(trainer, len(self.window)) and (positions := self._training.take()):
            pacer.earn(positions)
        backlog = self.backlog = self._training.reader.backlog()
        self.workers.keep_pace(backlog)
        for _ in range(pacer.excess_shards(backlog, len(self.workers.workers))):
            if should_stop() or not self._training.take():
                break
            if not self._has_warned:
                self._has_warned = True
                console.warn("games come faster than training uses them, so sample reuse falls")

    def wait(self) -> None:
        time.sleep(self._training.reader.poll_seconds)

    def held_out(self) -> Examples:
        return self._holdout.window.newest(_HOLDOUT_EXAMPLES)

    def stop(self) -> None:
        """Ends the workers and counts their last games, so that the totals match the files.

        A long queue is somebody else's work, and could take hours to read, so it stays.
        """
        self.workers.stop()
        self._holdout.take_all()
        ours_at_most = max(_SHARDS_AT_THE_END, 2 * MAX_BACKLOG * len(self.workers.workers))
        if self._training.reader.backlog() <= self._pacer.lead + ours_at_most:
            self._pacer.earn(self._training.take_all())

    def prune(self, *, now: bool = False) -> None:
        """Deletes old files, as `Housekeeper.prune` does."""
        self._housekeeper.prune(self._training, self._holdout, now=now)


@contextlib.contextmanager
def started(
    run: RunDirectory,
    config: LoopConfig,
    state: LoopState,
    pacer: Pacer,
    should_stop: Callable[[], bool],
) -> Iterator[GameSupply]:
    """Starts the workers, and reloads the windows that the run had."""
    count = config.workers if pacing.progress(config, state) < 1 else 0
    orders, pace = [_orders(run, config)] * count, Pace(pacer.lead, _WORKER_NICENESS)
    shape = Shape.of(config.network)

    def warn(message: str) -> None:
        files.require_unmoved(run.root)  # Then its shards are not damaged, and none is skipped.
        console.warn(message)

    with (
        game_source.opened(run, config, state.selfplay.cursor, should_stop) as source,
        launch.start(orders, config.gpus, config.ray, pace) as workers,
    ):
        holdout = QueueReader(run.holdout, state.holdout.cursor)
        yield GameSupply(
            workers,
            training=Replay(source.reader, state.selfplay, config.window, shape, warn),
            holdout=Replay(holdout, state.holdout, _HOLDOUT_WINDOW, shape, warn),
            housekeeper=Housekeeper(run, config.storage),
            pacer=pacer,
            expect=source.expect,
        )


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
    )
