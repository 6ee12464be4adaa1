"""Checks this machine and its device, and recommends flags. Run it before anything else.

It compares the device's arithmetic with the CPU's, saves and reloads, and times self-play, training
and the input pipeline. Each check passes or fails by itself, so its output suits a bug report.
"""

from __future__ import annotations

import shlex
import tempfile
import textwrap
from typing import Any

from dual_net.config import DeviceConfig, TrainingConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo.architecture import NetworkConfig
from preprocessing.config import InputConfig
from rl_loop import console, hardware
from rl_loop.doctor import examination
from rl_loop.doctor.case import FAILED, Case
from rl_loop.doctor.examination import Result

_TRAINING_FLAGS = ("train_batch_size", "train_threads")
_PIPELINE_FLAGS = tuple(name for name in fields_of(InputConfig) if name != "filter_amount")
_OWN_FLAGS = ("doctor_seconds", "benchmark_seconds")

ARGUMENTS = ""
FLAGS = (
    *fields_of(DeviceConfig, NetworkConfig),
    *_TRAINING_FLAGS,
    *_PIPELINE_FLAGS,
    "parallel_games",
    *_OWN_FLAGS,
)
MAIN_FLAGS = (
    "use_gpu",
    "use_tpu",
    "use_ipu",
    "keras_backend",
    "emulate_device",
    "preset",
    "doctor_seconds",
    "json",
)
DEFAULTS = {"benchmark_seconds": 2.0}


def run(settings: Settings) -> dict[str, Any]:
    device = settings.build(DeviceConfig)
    results = []
    with tempfile.TemporaryDirectory(prefix="minigo-") as scratch:
        case = Case(
            device=device,
            network=settings.build(NetworkConfig),
            training=settings.build_some(TrainingConfig, _TRAINING_FLAGS),
            pipeline=configs.input_pipeline(settings, filter_amount=1.0),
            parallel_games=settings.parallel_games,
            timing_seconds=settings.benchmark_seconds,
            scratch=scratch,
        )
        command = shlex.join(["minigo", "doctor", *settings.given_flags()])
        limit = f"in at most {settings.doctor_seconds:,.0f} s"
        console.say(f"Checking {hardware.describe_wanted(device)}, {limit}: {command}\n")
        for result in examination.examine(case, settings.doctor_seconds):
            results.append(result)
            _say(result)

    failed = [result.name for result in results if result.finding.status == FAILED]
    flags = [] if failed else _recommended(settings, results)
    if failed:
        console.say(f"\nFailed: {', '.join(failed)}. All of this output belongs in a bug report.")
    else:
        console.say(f"\nNo check failed. Recommended flags: {shlex.join(flags)}")
        if not device.emulate_device:
            console.say("They are for speed alone; a larger batch also means fewer steps.")
    if device.emulate_device:
        console.say("The device was emulated on the CPU, so the speeds say nothing of real ones.")
    return {
        "ok": not failed,
        "emulated": device.emulate_device,
        "checks": [_as_json(result) for result in results],
        "flags": flags,
    }


def exit_status(result: dict[str, Any]) -> int:
    return 0 if result["ok"] else 1


def _say(result: Result) -> None:
    status = FAILED.upper() if result.finding.status == FAILED else result.finding.status
    head = f"{status:9}{result.name:10}{result.seconds:4.0f} s  "
    console.say(head + textwrap.indent(result.finding.detail, " " * len(head)).lstrip())


def _as_json(result: Result) -> dict[str, Any]:
    finding = result.finding
    return {
        "name": result.name,
        "ok": finding.status != FAILED,
        "status": finding.status,
        "detail": finding.detail,
        "seconds": result.seconds,
        "figures": finding.figures,
    }


def _recommended(settings: Settings, results: list[Result]) -> list[str]:
    """What the user has given and, if the device is real, the best of the sweep."""
    (sweep,) = (result.finding.figures for result in results if result.name == "sweep")
    best, swept = sweep["best"], {"train_batch_size": sweep["best"]["batch_size"]}
    if best["precision"] != sweep["trials"][0]["precision"]:  # float32 would also bind self-play.
        swept["precision"] = best["precision"]
    swept = {} if settings.emulate_device else swept
    given = settings.given_flags(leave_out=(*_OWN_FLAGS, *swept, "json"))
    plain = [flag[: -len("=true")] if flag.endswith("=true") else flag for flag in given]
    return [*plain, *(f"--{name}={value}" for name, value in swept.items())]
