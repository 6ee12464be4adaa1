"""Settings of training."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from minigo.architecture import NetworkConfig


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    """The optimiser and the loss. The policy's loss has weight 1."""

    train_batch_size: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.03
    warmup_steps: int = 200
    average_steps: int = 125  # the horizon of the averaged weights; 0 turns averaging off
    value_cost_weight: float = 1.2
    score_cost_weight: float = 0.15
    ownership_cost_weight: float = 2.0
    train_threads: int = 0  # 0: one for each core


@dataclasses.dataclass(frozen=True)
class EstimatorConfig:
    """Training starts from the checkpoint in `work_dir`, else `load_file`, else random weights."""

    network: NetworkConfig = dataclasses.field(default_factory=NetworkConfig)
    training: TrainingConfig = dataclasses.field(default_factory=TrainingConfig)
    work_dir: Path | None = None
    load_file: Path | None = None
    seed: int | None = None
