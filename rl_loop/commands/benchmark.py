"""Measures speed on one core.

`inference` times the CPU evaluator, TensorFlow's bare trunk, and self-play, side by side.
"""

from typing import Any

from flags.settings import Settings, fields_of
from minigo import model_file, warmup
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from rl_loop import benchmarks, console

ARGUMENTS = "inference"
FLAGS = ("benchmark_seconds", *fields_of(NetworkConfig), "num_readouts", "parallel_games")


def run(settings: Settings) -> dict[str, Any]:
    if settings.positional != ["inference"]:
        raise InputError("name the benchmark to run: `minigo benchmark inference`")
    network = settings.build(NetworkConfig)
    warmup.compile_kernels(console.note)
    rates = benchmarks.inference(
        model_file.untrained(network, settings.seed),
        SearchConfig(settings.num_readouts),
        SelfPlayConfig(network.board_size, parallel_games=settings.parallel_games),
        settings.benchmark_seconds,
    )
    size = network.board_size
    console.say(
        f"Evaluations a second on one core: {network.trunk_layers}x{network.conv_width}, "
        f"{size}x{size}, batch {benchmarks.BATCH_SIZE}.\n"
    )
    remarks = {
        "cpu_evaluator": f"with heads: {rates.cpu_evaluator / rates.tensorflow:.2f}x TensorFlow",
        "tensorflow": f"the bare trunk, oneDNN {'on' if benchmarks.uses_onednn() else 'off'}",
        "selfplay": f"with records: {rates.selfplay / rates.cpu_evaluator:.0%} of the evaluator",
    }
    for name, rate in rates._asdict().items():
        console.say(f"  {name:14}{rate:10,.0f}   {remarks[name]}")
    return {"rows": [{"name": name, "per_second": rate} for name, rate in rates._asdict().items()]}
