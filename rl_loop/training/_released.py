"""Thin forms of released names that the project itself no longer uses. They run on Python 3.8."""

from __future__ import annotations

from typing import Sequence

from flags.settings import Settings
from minigo.architecture import NetworkConfig
from preprocessing import record_files
from preprocessing.mixed_records import MixedRecords
from preprocessing.record_files import RecordFiles
from rl_loop import console
from rl_loop.training import training_input


def survey(names: Sequence[str]) -> RecordFiles:
    """Checks files of one board size."""
    return record_files.survey(names, console.warn)


def network(settings: Settings, records: RecordFiles | None) -> NetworkConfig:
    """The stored network, or else the one of the flags on the records' board and planes."""
    return training_input.subject(settings, MixedRecords([records]) if records else None).network
