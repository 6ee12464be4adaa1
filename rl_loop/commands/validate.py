"""Measures a model's losses on every example in record files, folders or globs.

The model is --load_file, or else the checkpoint in --work_dir.
"""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any, Iterator

import numpy as np

import dual_net
from dual_net import backends, checkpoint, custom_file
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from dual_net.devices.plan import Plan
from dual_net.event_file import EventFile
from flags import configs
from flags.settings import Settings, fields_of
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing import record_files, schema
from preprocessing.config import AS_RECORDED
from preprocessing.mixed_records import MixedRecords
from rl_loop import console, hardware
from rl_loop.training import training_input

_TRAINING_FLAGS = ("train_batch_size", "train_threads", "value_cost_weight", "l2_strength")

ARGUMENTS = "FILES..."
FLAGS = (
    "load_file",
    "work_dir",
    "examples_to_validate",
    "validate_name",
    "board_size",
    "custom",
    *_TRAINING_FLAGS,
    *fields_of(DeviceConfig),
)
MAIN_FLAGS = (
    "load_file",
    "work_dir",
    "examples_to_validate",
    "train_batch_size",
    "use_gpu",
    "use_tpu",
    "use_ipu",
    "custom",
    "preset",
    "json",
)


def run(settings: Settings) -> dict[str, Any]:
    path = _model_path(settings)
    model = model_file.load(path)
    network = settings.on_given_board(model.config)
    console.warn_of_network_flags(settings.differences(network), path)
    custom = configs.custom(settings, network, path)
    training_input.require_files(settings)
    device = settings.build(DeviceConfig)
    training = settings.build_some(TrainingConfig, _TRAINING_FLAGS)
    plan = hardware.open_device(device, training)
    boards = (network.board_size,) if settings.given("board_size") else model.board_sizes
    records = _records(settings, network, boards, f"{path}{settings.board_size_note()}")

    code = custom_file.run(custom)
    config = EstimatorConfig(
        network=network,
        training=training,
        load_file=path,
        device=device,
        trunk=code.trunk if network.custom_trunk else None,
        extra_loss=code.extra_loss,
        board_sizes=records.board_sizes,
    )
    estimator = dual_net.get_estimator(config, plan)
    examples = min(records.examples, settings.examples_to_validate or records.examples)
    losses = estimator.evaluate(lambda: _sample(plan, records, examples, settings.seed or None))
    console.say(f"{path} on {examples:,} examples, on {plan}: {console.describe_losses(losses)}.")
    if settings.validate_name and settings.work_dir:
        folder = settings.required_path("work_dir") / "tensorboard" / settings.validate_name
        EventFile(folder).write(model.step, losses)
    return {
        "examples": examples,
        **losses,
        "device": plan.name,
        "emulated": plan.emulated,
        "skipped_files": records.skipped,
    }


def _model_path(settings: Settings) -> Path:
    work_dir = settings.path("work_dir")
    if settings.load_file or work_dir is None:
        return model_file.resolve(settings.required_path("load_file"))
    if not checkpoint.path_in(work_dir).exists():
        raise InputError(f"{work_dir} has no checkpoint; name a model with --load_file")
    return checkpoint.path_in(work_dir)


def _records(
    settings: Settings, network: NetworkConfig, board_sizes: tuple[int, ...], owner: str
) -> MixedRecords:
    """They may be of any of the `board_sizes`."""
    records = MixedRecords(training_input.survey_by_board(settings.positional))
    if set(records.board_sizes) <= set(board_sizes):
        records.require_fit(network, owner)
    elif len(records.parts) > 1:
        raise record_files.mixed_boards_error(records.parts)
    else:
        records.parts[0].require_fit(network, owner)
    return records


def _sample(
    plan: Plan, records: MixedRecords, count: int, seed: int | None
) -> Iterator[schema.Examples]:
    """Exactly `count` examples, drawn evenly from all the files."""
    rng, unseen = np.random.default_rng(seed), records.examples
    inputs = (plan.input(part, AS_RECORDED, repeat=False) for part in records.parts)
    for batch in itertools.chain.from_iterable(map(backends.get(plan.backend).as_numpy, inputs)):
        size = len(batch.value)
        taken = rng.hypergeometric(size, unseen - size, count) if count < unseen else size
        count, unseen = count - taken, unseen - size
        yield batch if taken == size else schema.select(batch, rng.permutation(size)[:taken])
        if not count:
            return
