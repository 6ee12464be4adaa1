"""Trains on record files, folders or globs.

It starts from the checkpoint in --work_dir, or else from --load_file, or else from random weights.
"""

from __future__ import annotations

import contextlib
import dataclasses
import time
from typing import TYPE_CHECKING, Any, Callable

import dual_net
import preprocessing
from dual_net import checkpoint
from dual_net.config import EstimatorConfig, TrainingConfig
from flags.settings import Settings, fields_of
from minigo import files, model_file
from minigo.architecture import NetworkConfig
from preprocessing import record_files
from preprocessing.config import InputConfig
from rl_loop import console, signals

if TYPE_CHECKING:
    from dual_net.estimator import Estimator, InputFn

ARGUMENTS = "FILES..."
FLAGS = (
    *("work_dir", "export_path", "load_file", "steps_to_train"),
    *fields_of(TrainingConfig, InputConfig, NetworkConfig),
)

_CHECKPOINT_SECONDS = 300.0


def run(settings: Settings) -> dict[str, Any]:
    records = record_files.survey(settings.positional, console.warn)
    work_dir, export_path = settings.path("work_dir"), settings.path("export_path")
    if export_path is not None:
        files.require_writable_file(export_path)
    batch_size, seed = settings.train_batch_size, settings.seed or None
    steps = settings.steps_to_train or max(1, records.examples // batch_size)

    refusal = f"another trainer is using {work_dir}; stop it or pick another --work_dir"
    with files.exclusive(work_dir, refusal) if work_dir else contextlib.nullcontext():
        network = _network(settings, records)
        if work_dir is None and export_path is None:
            console.warn("without --export_path or --work_dir the result is not saved")
        config = EstimatorConfig(
            network, settings.build(TrainingConfig), work_dir, settings.path("load_file"), seed
        )
        estimator = dual_net.get_estimator(config)
        input_config = settings.build(InputConfig)

        def input_fn() -> Any:
            # A continued run must not see the same batches again.
            data_seed = seed and seed + estimator.step
            return preprocessing.get_input_tensors(
                records, batch_size, input_config, repeat=True, seed=data_seed
            )

        with signals.deferred() as should_stop:
            result = _train(estimator, input_fn, steps, should_stop)
            estimator.save_checkpoint()
            if export_path is not None:
                estimator.export(export_path)
    console.say(
        f"Trained {result['steps']:,} steps of {batch_size} on the CPU, at "
        f"{result['examples_per_second']:,.0f} examples a second: "
        f"{console.describe_losses(result)}."
    )
    if export_path is not None:
        console.say(f"Wrote {export_path}.")
    if result["steps"] < steps:
        raise KeyboardInterrupt
    return {**result, "skipped_files": records.skipped, "model": export_path and str(export_path)}


def _network(settings: Settings, records: record_files.RecordFiles) -> NetworkConfig:
    """The stored network, or else the one of the flags on the records' board."""
    stored, load_file = checkpoint.load(settings.path("work_dir")), settings.path("load_file")
    if stored is not None:
        network, owner = stored.model.config, f"the checkpoint in {settings.work_dir}"
        if load_file is not None:
            model_file.load(load_file)
            console.warn(f"going on from {owner}, not from --load_file")
    elif load_file is not None:
        network, owner = model_file.load(load_file).config, str(load_file)
    else:
        shape = records.shape._asdict()
        network = settings.build(
            NetworkConfig, **{name: shape[name] for name in shape if not settings.given(name)}
        )
        owner = "the network"
    if settings.given("board_size"):  # No weight depends on it.
        network = dataclasses.replace(network, board_size=settings.board_size)
    settings.adopt(network, owner)
    records.require_fit(network, owner)
    return network


def _train(
    estimator: Estimator, input_fn: InputFn, steps: int, should_stop: Callable[[], bool]
) -> dict[str, Any]:
    from dual_net.hooks import AfterEachStep  # Needs Keras, which loads late.

    batch_size, first_step = estimator.config.training.train_batch_size, estimator.step
    started = first_done = last_done = saved = time.monotonic()

    def after_step() -> bool:
        nonlocal first_done, last_done, saved
        last_done = time.monotonic()
        if first_done == started:
            first_done = last_done
        if last_done - saved > _CHECKPOINT_SECONDS:
            estimator.save_checkpoint()
            saved = last_done
        bar.update()
        return should_stop()

    with console.progress_bar(steps, unit=" steps") as bar:
        losses = estimator.train(input_fn, steps, [AfterEachStep(after_step)])
    steps = estimator.step - first_step
    # The first step includes building the graph, so it counts only if there is no other.
    rate = (steps - 1) / (last_done - first_done) if steps > 1 else 1 / (first_done - started)
    return {
        "steps": steps,
        "effective_batch_size": batch_size,
        "examples": steps * batch_size,
        "examples_per_second": rate * batch_size,
        "device": "cpu",
        **losses,
    }
