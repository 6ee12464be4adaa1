"""Settings for writing, keeping and reading training data."""

from __future__ import annotations

import dataclasses
from typing import Any

INTERLEAVED_FILES = 16  # read side by side when shuffling


@dataclasses.dataclass(frozen=True)
class WindowConfig:
    """How many recent positions the loop trains on."""

    window_scale: int = 10_000  # positions up to which all are kept; then the window grows slowly
    window_memory_mb: int = 512
    shifted_komi_pct: float = 0.0  # the share of drawn examples that get `schema.with_other_komi`


@dataclasses.dataclass(frozen=True)
class InputConfig:
    """How files are streamed to the trainer."""

    shuffle_examples: bool = True
    shuffle_buffer_size: int = 20_000
    random_rotation: bool = True
    filter_amount: float = 1.0  # the share of examples kept, drawn anew on each pass

    def changed(self, **changes: Any) -> InputConfig:
        """A copy with other values for some fields. A value of None changes nothing."""
        return dataclasses.replace(self, **{k: v for k, v in changes.items() if v is not None})


AS_RECORDED = InputConfig(shuffle_examples=False, random_rotation=False)


@dataclasses.dataclass(frozen=True)
class BigtableConfig:
    """Where the tables of games are, and how much of them training looks at."""

    cbt_project: str
    cbt_instance: str
    cbt_table: str
    cbt_patience: float = 600.0  # seconds of an outage before giving up
    window_size: int = 500_000  # games
    window_moves: int = 2**21  # examples that `train` draws from them
