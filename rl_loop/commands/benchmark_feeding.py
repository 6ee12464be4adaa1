"""`minigo benchmark feeding`: one self-play worker against simulated GPUs."""

from typing import Any

from dual_net.config import DeviceConfig
from flags.settings import Settings
from minigo import model_file, warmup
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from rl_loop import console
from rl_loop.benchmarks import feeding_benchmark
from rl_loop.benchmarks.feeding_benchmark import Row
from rl_loop.config import available_cores
from rl_loop.workers import groups
from rl_loop.workers.config import ProducerConfig

FLAGS = ("selfplay_threads", "sgf_every")
# The GPU preset's, unless these flags or a preset are given. The usual defaults suit a CPU.
_GPU_DEFAULTS = {"num_readouts": 32, "parallel_games": 256, "games_per_shard": 64}


def run(settings: Settings) -> dict[str, Any]:
    network = settings.build(NetworkConfig)
    order = _order(settings, network.board_size)
    warmup.compile_kernels(console.note)
    console.say(_heading(order))
    rows, alone = [], dict[str, Row]()
    for row in feeding_benchmark.run(
        model=model_file.untrained(network, settings.seed),
        order=order,
        most_threads=groups.search_threads(order),
        seconds=settings.benchmark_seconds,
    ):
        first = alone.setdefault(row.device, row)
        ratio = row.per_second / first.per_second if first.per_second else 0.0
        gil = "" if row.gil_held is None else f"{row.gil_held:10.1%}"
        console.say(
            f"  {row.device:8}{row.threads:7}{row.per_second:15,.0f}{ratio:8.2f}"
            f"{row.device_busy:13.0%}{row.cores:12.2f}{gil}"
        )
        name = f"{row.device}_{row.threads}"
        rows.append({"name": name, **row._asdict(), "ratio": ratio, "simulated": True})
    if (gil_held := alone["fast"].gil_held) and alone["fast"].cores > gil_held:
        share = gil_held / alone["fast"].cores
        console.say(
            f"\nWith one thread, {share:.1%} of the worker's computing holds the GIL, so it could "
            f"use at most {1 / share:.0f} cores.\nA real GPU's call through TensorFlow or JAX adds "
            "to that share."
        )
    return {"rows": rows}


def _order(settings: Settings, board_size: int) -> ProducerConfig:
    has_preset = settings.given("preset")
    sizes = {
        name: getattr(settings, name) if settings.given(name) or has_preset else default
        for name, default in _GPU_DEFAULTS.items()
    }
    return ProducerConfig(
        selfplay=SelfPlayConfig(board_size, parallel_games=sizes["parallel_games"]),
        search=SearchConfig(sizes["num_readouts"]),
        load_file="",
        selfplay_dir=None,  # The benchmark fills in this and `sgf_dir`.
        holdout_dir=None,
        sgf_dir=None,
        holdout_pct=0.0,
        games_per_shard=sizes["games_per_shard"],
        sgf_every=settings.sgf_every,
        gpu=DeviceConfig(use_gpu=True),  # It is never opened, but decides the number of threads.
        selfplay_threads=settings.selfplay_threads,
    )


def _heading(order: ProducerConfig) -> str:
    size = order.selfplay.board_size
    devices = "".join(
        f"  {name}: {1e6 * speed.call_seconds:g} microseconds for a call, and "
        f"{1e6 * speed.position_seconds:g} for each position\n"
        for name, speed in feeding_benchmark.DEVICES.items()
    )
    return (
        f"One worker on {available_cores()} cores: {size}x{size}, {order.search.num_readouts} "
        f"readouts, {order.selfplay.parallel_games} games for each search thread.\n"
        f"Its devices are simulated, and only sleep:\n{devices}\n"
        f"  {'device':8}threads  evaluations/s   ratio  device busy  cores used  GIL held"
    )
