"""Measures the speed of `train` or of `inference` on the device that the flags name."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator

from dual_net import entry_points
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from dual_net.devices.plan import Plan
from flags.settings import Settings, fields_of
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from rl_loop import console, hardware
from rl_loop.benchmarks import device_benchmarks

TRAINING_FLAGS = ("train_batch_size", "train_threads")
BENCHMARKS = ("inference", "train")

# In Graphcore's Python, this module is the whole of `minigo benchmark`.
ARGUMENTS = "|".join(BENCHMARKS)
FLAGS = ("benchmark_seconds", *fields_of(NetworkConfig, DeviceConfig), *TRAINING_FLAGS)


def is_asked_for(settings: Settings) -> bool:
    """Without device flags the benchmarks stay on one core, whatever the machine or preset has."""
    given = (name for name in fields_of(DeviceConfig) if settings.given(name))
    on_one_core = {"precision": ("int8", "float32")}  # The CPU's kernels have these.
    return any(
        getattr(settings, name)
        not in (getattr(DeviceConfig, name), False, *on_one_core.get(name, ()))
        for name in given
    )


def run(settings: Settings) -> dict[str, Any]:
    name = " ".join(settings.positional)
    if name not in BENCHMARKS:
        raise InputError("name `inference` or `train`; the other benchmarks need Python 3.11")
    config = EstimatorConfig(
        network=settings.build(NetworkConfig),
        training=settings.build_some(TrainingConfig, TRAINING_FLAGS),
        seed=settings.seed or None,
        device=settings.build(DeviceConfig),
    )
    plan = hardware.open_device(config.device, config.training)
    plan = device_benchmarks.for_timing(plan, config.device)
    plays = name == "inference" and plan.device in ("cpu", "gpu")
    if plays:  # Each worker has one GPU.
        plan = dataclasses.replace(plan, replicas=1)
    unit = "Examples" if name == "train" else "Evaluations"
    console.say(f"{unit} a second on {plan}, in {plan.precision}: {config.network}.\n")
    measure = _playing if plays else _training if name == "train" else _forward_pass
    rows = []
    for label, rate, remark in measure(config, plan, settings.benchmark_seconds):
        console.say(f"  {label:18}{rate:10,.0f}   {remark}")
        rows.append({"name": label, "per_second": rate})
    return {"rows": rows, "device": plan.name, "emulated": plan.emulated}


def _training(
    config: EstimatorConfig, plan: Plan, seconds: float
) -> Iterator[tuple[str, float, str]]:
    estimator = entry_points.get_estimator(config, plan)
    remark = f"batches of {plan.effective_batch_size}, drawn from a replay window"
    yield "loop", device_benchmarks.as_in_the_loop(estimator, seconds), remark
    remark = "one synthetic batch, over and over"
    yield "bare_step", device_benchmarks.bare_step(estimator, seconds), remark


def _playing(
    config: EstimatorConfig, plan: Plan, seconds: float
) -> Iterator[tuple[str, float, str]]:
    model = model_file.untrained(config.network, config.seed)
    for size, rate in device_benchmarks.playing(model, plan, seconds):
        yield f"batch_{size}", rate, "the compiled evaluator, from one thread"


def _forward_pass(
    config: EstimatorConfig, plan: Plan, seconds: float
) -> Iterator[tuple[str, float, str]]:
    rate = device_benchmarks.forward_pass(entry_points.get_estimator(config, plan), seconds)
    yield "forward_pass", rate, "with its losses, as in `validate`; no games are played here"
