"""Measures speed, or the strength that a fixed time gives.

These four take one core. `inference` times the CPU evaluator beside TensorFlow, ONNX Runtime and
the compiled library; `search` both searches without a network; `selfplay` whole games beside their
evaluator; and `train` the loop's training beside the bare step, or on --train_threads cores.
With device flags, `inference` and `train` measure that device instead.
`graph` times the train step: through the kernels, eager, as a graph, in an in-graph loop, and under
XLA.
`feeding` times one worker's search threads, up to --selfplay_threads, against simulated GPUs.
`cluster` times self-play on one worker and on all, and the loop's intake of games; on Ray and in a
scratch table of Bigtable too, if their flags are given. It then runs a real loop among up to 1,000
simulated workers, with a stand-in trainer of --trainer_speed.

`strength` runs the loop from zero for --minutes, and then plays each --anchor: by default GNU Go
and KataGo, where they are installed. Flags after `--` go to the loop.

`predictions` checks the lead of --load_file against komi, and its win rates against the results of
--num_games of its own, at varied komi and handicap.
"""

from typing import Any

from dual_net import graph_benchmark, kernels
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import model_file, warmup
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from rl_loop import console, hardware
from rl_loop.benchmarks import core_benchmarks
from rl_loop.commands import (
    benchmark_cluster,
    benchmark_device,
    benchmark_feeding,
    benchmark_predictions,
)
from rl_loop.commands import benchmark_strength as strength
from rl_loop.config import available_cores
from rl_loop.evaluation.evaluators import on_cpu
from rl_loop.workers import launch

_DEVICE_FLAGS = tuple(name for name in hardware.PLAYING_FLAGS if name != "xla")
_UNITS = {
    "inference": "Evaluations",
    "search": "Readouts",
    "selfplay": "Evaluations",
    "train": "Examples",
}

ARGUMENTS = "inference|search|selfplay|train|graph|feeding|cluster|strength|predictions"
FLAGS = (
    "benchmark_seconds",
    *fields_of(NetworkConfig),
    "num_readouts",
    "parallel_games",
    *benchmark_device.TRAINING_FLAGS,
    *fields_of(DeviceConfig),
    "num_games",
    "workers",
    "games_per_shard",
    *launch.RAY_FLAGS,
    *configs.TABLE_FLAGS,
    *benchmark_feeding.FLAGS,
    *benchmark_cluster.FLAGS,
    *strength.FLAGS,
    *benchmark_predictions.FLAGS,
)
MAIN_FLAGS = (
    "benchmark_seconds",
    "board_size",
    "trunk_layers",
    "conv_width",
    "num_readouts",
    "train_batch_size",
    "use_gpu",
    "workers",
    "minutes",
    "base_dir",
    "anchor",
    "preset",
    "json",
)
DEFAULTS = {"num_games": 96, **strength.DEFAULTS}


def run(settings: Settings) -> dict[str, Any]:
    if settings.positional[:1] == ["strength"]:
        return strength.run(settings, settings.positional[1:])
    name = " ".join(settings.positional)
    if name not in ARGUMENTS.split("|"):
        raise InputError(f"name one of {ARGUMENTS}, as in `minigo benchmark inference`")
    if name in benchmark_device.BENCHMARKS and benchmark_device.is_asked_for(settings):
        return benchmark_device.run(settings)
    if settings.use_tpu or settings.use_ipu:
        raise InputError("only `benchmark inference` and `train` run on a TPU or an IPU")
    if name == "predictions":
        return benchmark_predictions.run(settings)
    if name == "feeding":
        return benchmark_feeding.run(settings)
    if name in _UNITS:
        return {"rows": _on_one_core(settings, name)}
    return {"rows": _graph(settings)} if name == "graph" else benchmark_cluster.run(settings)


def _graph(settings: Settings) -> list[dict[str, Any]]:
    device = settings.build_some(DeviceConfig, _DEVICE_FLAGS)
    gpus = hardware.playing_gpus(device)[:1]
    network = settings.build(NetworkConfig)
    training = settings.build_some(TrainingConfig, benchmark_device.TRAINING_FLAGS)
    config = EstimatorConfig(network, training, seed=settings.seed, device=(gpus or [device])[0])
    rows = graph_benchmark.run(config, settings.benchmark_seconds)
    console.say(
        f"The train step on {hardware.describe(gpus)}: {core_benchmarks.describe(network)}, batch "
        f"{training.train_batch_size}.\n\n  {'':14}{'examples/s':>11}{'compile, s':>12}"
        f"   loss of the first {graph_benchmark.LOOP_STEPS} steps"
    )
    for row in rows:
        console.say(
            f"  {row.name:14}{row.per_second:11,.0f}{row.compile_seconds:12.1f}   {row.loss:.5f}"
        )
    return [row._asdict() for row in rows]


def _on_one_core(settings: Settings, name: str) -> list[dict[str, Any]]:
    network, seconds = settings.build(NetworkConfig), settings.benchmark_seconds
    model = model_file.untrained(network, settings.seed)
    search = SearchConfig(settings.num_readouts)
    games = SelfPlayConfig(network.board_size, parallel_games=settings.parallel_games)
    warmup.compile_kernels(console.note)
    precision, cores = on_cpu(settings.precision), available_cores()
    if name == "inference":
        rows = core_benchmarks.inference(model, seconds, precision)
    elif name == "search":
        rows = core_benchmarks.search(model, search, games.parallel_games, seconds, precision)
    elif name == "selfplay":
        rows = core_benchmarks.selfplay(model, search, games, seconds, precision)
    else:
        kernels.compile_for_training(console.note)
        cores = min(cores, settings.train_threads or 1)
        training = TrainingConfig(settings.train_batch_size, train_threads=cores)
        rows = core_benchmarks.train(model, training, seconds)
    where = f"{cores} cores" if name == "train" and cores > 1 else "one core"
    console.say(f"{_UNITS[name]} a second on {where}: {core_benchmarks.describe(network)}.\n")
    for row in rows:
        console.say(f"  {row.name:18}{row.per_second:10,.0f}   {row.remark}")
    return [{"name": row.name, "per_second": row.per_second, **row.figures} for row in rows]
