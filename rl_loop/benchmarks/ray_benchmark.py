"""Measures what games from Ray's actors cost the loop. Import it inside `ray_cluster.connected`.

The actors are real, but their play is simulated: they replay recorded shards as fast as they can.
"""

import dataclasses
import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from preprocessing import file_queue, schema, shards
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.benchmarks.cluster_row import Row
from rl_loop.config import RayConfig
from rl_loop.replay import Intake, Replay
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import Output
from rl_loop.workers.ray_actor import Actor
from rl_loop.workers.ray_pool import RayWorkers

_SHARDS_REPLAYED = 8  # Each actor gets a copy of them.
_TURN_SECONDS = 0.05  # between looks at the workers, as in the loop
# The shards of each turn. An actor that really plays has one shard at a time to send, so more
# would flatter the relay.
_SHARDS_PER_WORKER = 2

Recording = list[tuple[bytes, int]]  # shards, each with its number of games


class _Replayer(Actor):
    """An actor that publishes recorded shards under new names."""

    def __init__(self, config: ProducerConfig, recording: Recording) -> None:
        super().__init__(config, niceness=0, home=None)
        self._recording = recording

    def _work(self) -> dict[str, str]:
        folder, writer = Path(self._config.selfplay_dir or ""), file_queue.new_writer_name()
        output = Output()
        for data, games in itertools.cycle(self._recording):
            if not self.may_continue(output.shards):
                break
            output += Output(games=games, shards=1)
            name = f"{time.time_ns() // 1_000_000}-{writer}-{output.shards:06d}{schema.SUFFIX}"
            self.publish(folder / name, data)
            self.report(output)
        return {}


class _Replayers(RayWorkers):
    """The loop's own pool and relay, on such actors."""

    def __init__(
        self, configs: list[ProducerConfig], cluster: RayConfig, recording: Recording
    ) -> None:
        self._recording = recording
        super().__init__(configs, console.warn, Pace(_SHARDS_PER_WORKER * len(configs)), cluster)

    def _actor_maker(self, config: ProducerConfig) -> Callable[[], Actor]:
        return functools.partial(_Replayer, config, self._recording)


def _config(root: Path, shape: Shape) -> ProducerConfig:
    model_file.save(model_file.untrained(NetworkConfig()), root / "weights")
    return ProducerConfig(
        selfplay=SelfPlayConfig(shape.board_size),
        search=SearchConfig(),
        load_file=str(root / "weights"),
        selfplay_dir=str(root / "games"),
        holdout_dir=None,
        sgf_dir=None,
        holdout_pct=0.0,
        games_per_shard=1,
    )


def _cost(pool: Pool, take: Callable[[], int], seconds: float) -> tuple[float, float]:
    """Games for each CPU second of this process, and for each second. `take` gives the total."""

    def turn() -> int:
        time.sleep(_TURN_SECONDS)
        pool.check()
        games = take()
        pool.keep_pace(backlog=0)
        return games

    while not (before := turn()):
        pass
    started, cpu_started, games = time.monotonic(), time.process_time(), 0
    while not games or time.monotonic() - started < seconds:
        games = turn() - before
    return games / (time.process_time() - cpu_started), games / (time.monotonic() - started)


def rows(
    cluster: RayConfig, folder: Path, shape: Shape, workers: int, seconds: float
) -> Iterator[Row]:
    """Their games are counted for each CPU second. `folder` holds recorded shards."""
    paths = sorted(folder.rglob(f"*{schema.SUFFIX}"))[:_SHARDS_REPLAYED]
    recording = [(path.read_bytes(), len(shards.read(path).games)) for path in paths]
    cluster = dataclasses.replace(cluster, fill=False)
    with tempfile.TemporaryDirectory(prefix="minigo-") as root:
        config, intake = _config(Path(root), shape), Intake()
        reader = QueueReader(Path(root) / "games")
        replay = Replay(reader, intake, WindowConfig(), shape, console.warn)

        def take_in() -> int:
            replay.take_all()
            return intake.games

        with _Replayers([config] * workers, cluster, recording) as pool:
            intake_rates = _cost(pool, take_in, seconds)
            relay_rates = _cost(pool, lambda: pool.output().games, seconds)
    for name, end, (per_cpu_second, per_second) in [
        ("ray_relay", "disk", relay_rates),
        ("ray_intake", "the window", intake_rates),
    ]:
        source = f"from {workers} replaying actors to {end}"
        remark = f"{source}, for each CPU second here; {per_second:,.0f} a second"
        yield Row(name, per_cpu_second, remark)
