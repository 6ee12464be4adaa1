"""`minigo benchmark cluster`: what one loop can take in, and what limits it among many workers."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dual_net.config import DeviceConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import model_file, warmup
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from preprocessing import shards
from rl_loop import console
from rl_loop.benchmarks import cluster_benchmark, core_benchmarks
from rl_loop.benchmarks.simulation import measure, past
from rl_loop.benchmarks.simulation.measure import Outcome, Setting
from rl_loop.commands import loop
from rl_loop.config import LoopConfig, available_cores
from rl_loop.workers import launch, ray_cluster
from rl_loop.workers.config import ProducerConfig

_PACE_FLAGS = ("sample_reuse", "games_per_generation")
FLAGS = ("trainer_speed", *_PACE_FLAGS)

_WORKERS = (10, 100, 1000)
_GENERATIONS = (50, 5000)  # of a made-up past
_WORKERS_AFTER_A_PAST = 100
_TIMES_AS_LONG = 3  # that a simulated run takes, as another row
# Simulated workers offer at most this much more than the trainer can use, since this machine must
# make all their games.
_SURPLUS = 1.25
_WINDOW_MB = 32  # It fills in the warm-up, so that any growth of memory after that is a leak.


def run(settings: Settings) -> dict[str, Any]:
    network, workers = settings.build(NetworkConfig), settings.workers or available_cores()
    cluster = launch.ray_config(settings, DeviceConfig(), workers)
    table, config = configs.bigtable(settings), _loop_config(settings)
    warmup.compile_kernels(console.note, parts=(*warmup.PLAYING, "records"))
    size = core_benchmarks.describe(network)
    console.say(f"Games a second: {size}, {settings.num_readouts} readouts.\n")
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="minigo-") as name:
        with ray_cluster.connected(cluster, workers):
            for row in cluster_benchmark.run(
                model=model_file.untrained(network, settings.seed),
                order=_order(settings, network),
                workers=workers,
                cluster=cluster,
                table=table,
                seconds=settings.benchmark_seconds,
                recorded=Path(name),
            ):
                console.say(f"  {row.name:16}{row.per_second:10,.1f}   {row.remark}")
                rows.append({"name": row.name, "per_second": row.per_second})
        rows += _simulated_rows(settings, config, Path(name), one_worker=rows[0]["per_second"])
    return {"rows": rows}


def _order(settings: Settings, network: NetworkConfig) -> ProducerConfig:
    return ProducerConfig(
        selfplay=SelfPlayConfig(network.board_size, parallel_games=settings.parallel_games),
        search=SearchConfig(settings.num_readouts),
        load_file="",  # The benchmark fills in this and the next.
        selfplay_dir=None,
        holdout_dir=None,
        sgf_dir=None,
        holdout_pct=0.0,
        games_per_shard=settings.games_per_shard,
        num_games=settings.num_games,
        precision=settings.precision,
    )


def _loop_config(settings: Settings) -> LoopConfig:
    """That of an endless default run, on the network and at the pace that the flags give."""
    shared = (*fields_of(NetworkConfig), *_PACE_FLAGS, "games_per_shard", "train_batch_size")
    values = {name: getattr(settings, name) for name in shared}
    own = Settings("loop", loop.FLAGS, ["--nouse_gpu", "--grow=none", "--keep_data_mb=1e9"])
    return loop.build_config(
        own.with_values(**values, window_memory_mb=_WINDOW_MB, window_scale=10**9)
    )


def _simulated_rows(
    settings: Settings, config: LoopConfig, recorded: Path, one_worker: float
) -> Iterator[dict[str, Any]]:
    speed, played = settings.trainer_speed, [shards.read(path) for path in recorded.iterdir()]
    length = sum(len(x.examples.value) for x in played) / sum(len(x.games) for x in played)
    wanted = speed / config.sample_reuse / length / (1 - config.holdout_pct)
    console.say(
        f"\nSimulated: a real loop, with workers that replay those games at one_worker's rate, and "
        f"a stand-in\ntrainer of {speed:,.0f} examples a second. It can use {wanted:,.0f} games a "
        f"second, or {wanted / one_worker:,.0f} workers.\n\n"
        f"  {'workers':>7}{'generations':>13}{'shards':>8}{'games/s':>9}{'trainer busy':>14}"
        f"{'lost':>6}{'doubled':>9}{'memory, MB':>13}{'CPU s/gen':>11}   limit"
    )
    trials = {f"workers_{count}": (count, 0) for count in _WORKERS}
    trials |= {f"generations_{count}": (_WORKERS_AFTER_A_PAST, count) for count in _GENERATIONS}
    for name, (workers, generations) in trials.items():
        offered = min(workers * one_worker, _SURPLUS * wanted)
        setting = Setting(workers, offered, speed, generations)
        seconds = _TIMES_AS_LONG * settings.benchmark_seconds
        outcome = measure.simulate(config, setting, recorded, seconds)
        console.say(_describe(setting, outcome))
        figures = outcome._asdict()
        yield {
            "name": name,
            "per_second": figures.pop("games_per_second"),
            "simulated": True,
        } | figures


def _describe(setting: Setting, outcome: Outcome) -> str:
    memory = ""
    if outcome.memory_mb is not None and outcome.memory_growth_mb is not None:
        memory = f"{outcome.memory_mb:,.0f} ({outcome.memory_growth_mb:+,.0f})"
    return (
        f"  {setting.workers:7,}{setting.generations:13,}"
        f"{setting.generations * past.SHARDS_A_GENERATION:8,}{outcome.games_per_second:9,.0f}"
        f"{outcome.trainer_busy:14.0%}{outcome.lost:6}{outcome.doubled:9}{memory:>13}"
        f"{outcome.cpu_seconds_a_generation:11.2f}   {outcome.limit}"
    )
