"""Measures a model's losses on every example in record files, folders or globs."""

from __future__ import annotations

import dataclasses
from typing import Any

import dual_net
import preprocessing
from dual_net.config import EstimatorConfig, TrainingConfig
from flags.settings import Settings
from minigo import model_file
from preprocessing import record_files
from preprocessing.config import InputConfig
from rl_loop import console

ARGUMENTS = "FILES..."
FLAGS = ("load_file", "board_size", "train_batch_size", "train_threads")


def run(settings: Settings) -> dict[str, Any]:
    path = model_file.resolve(settings.required_path("load_file"))
    network = model_file.load(path).config
    if settings.given("board_size"):  # No weight depends on it.
        network = dataclasses.replace(network, board_size=settings.board_size)
    records = record_files.survey(settings.positional, console.warn)
    records.require_fit(network, str(path))

    training = TrainingConfig(train_threads=settings.train_threads)
    estimator = dual_net.get_estimator(EstimatorConfig(network, training, load_file=path))
    as_recorded = InputConfig(shuffle_examples=False, random_rotation=False)
    losses = estimator.evaluate(
        lambda: preprocessing.get_input_tensors(records, settings.train_batch_size, as_recorded)
    )
    console.say(f"{path} on {records.examples:,} examples: {console.describe_losses(losses)}.")
    return {"examples": records.examples, **losses, "skipped_files": records.skipped}
