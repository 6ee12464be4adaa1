"""Settings of the loop. `flags.definitions` has their defaults and meanings."""

from __future__ import annotations

import dataclasses
import math
import os
from pathlib import Path
from typing import NamedTuple

from dual_net.config import DeviceConfig, SummaryConfig, TrainingConfig
from dual_net.custom_file import CustomFile
from flags.stage_readouts import StageReadouts
from minigo.architecture import NetworkConfig
from minigo.board_mix import BoardMix
from minigo.config import MatchConfig, SearchConfig, SelfPlayConfig
from preprocessing.config import BigtableConfig, WindowConfig
from rl_loop import cgroups

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")
# Steps between looks at the queue and fresh weights for the workers. Each `fit` call has a cost.
_STEPS_PER_TURN = 64


def steps_per_turn(steps_per_call: int) -> int:
    """The steps that the loop trains at a time, in whole calls to the device."""
    return steps_per_call * math.ceil(_STEPS_PER_TURN / steps_per_call)


def available_cores() -> int:
    """The cores that this process may use, within any quota of its container or job."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, cgroups.cpu_quotas(CGROUP_CPU_LIMIT.parent))])


@dataclasses.dataclass(frozen=True)
class RatingConfig:
    """How the loop rates its generations."""

    match: MatchConfig
    search: SearchConfig
    eval_share: float
    gating_win_rate: float
    anchors: tuple[str, ...] = ()
    gtp_timeout: float = 60.0


@dataclasses.dataclass(frozen=True)
class RayConfig:
    """The Ray cluster, and what each worker takes of it."""

    ray_address: str
    ray_cpus_per_worker: float
    ray_gpus_per_worker: float
    gpu: DeviceConfig | None  # how a worker uses its GPU
    fill: bool  # whether endless workers take up all the room that the cluster has or gains


@dataclasses.dataclass(frozen=True)
class StorageConfig:
    """How much of a run stays on disk."""

    keep_data_mb: float
    keep_sgf_files: int
    keep_checkpoint_max: int
    min_free_mb: int


class Stage(NamedTuple):
    """What a run has from some number of games on."""

    games: int
    trunk_layers: int
    conv_width: int
    num_readouts: int


@dataclasses.dataclass(frozen=True)
class LoopConfig:
    """All settings of a run. `flags.definitions` says what the plain fields mean."""

    network: NetworkConfig
    search: SearchConfig
    selfplay: SelfPlayConfig
    training: TrainingConfig
    window: WindowConfig
    rating: RatingConfig
    minutes: float
    iterations: int
    workers: int
    games_per_generation: int
    games_per_shard: int
    sample_reuse: float
    holdout_pct: float
    sgf_every: int
    seed: int
    device: DeviceConfig
    gpus: list[DeviceConfig]  # this machine's, one by one
    selfplay_threads: int | None
    trainer_python: str | None
    summaries: SummaryConfig
    dump_graph: Path | None
    bigtable: BigtableConfig | None
    ray: RayConfig | None
    storage: StorageConfig
    false_resign_pct: float = 0.0
    stages: tuple[Stage, ...] = ()
    stall_seconds: float = 600.0
    custom: CustomFile | None = None
    stage_readouts: StageReadouts = StageReadouts()  # noqa: RUF009 (a tuple)
    catch_up_threads: int = 0  # of the training kernels while games pile up; 0: the usual number
    board_mixes: tuple[BoardMix, ...] = ()  # of --board_sizes
    stage_mix: BoardMix | None = None  # the one that applies, in a stage's config

    @property
    def mix(self) -> BoardMix:
        """The boards of a stage."""
        return self.stage_mix or BoardMix.single(self.network.board_size)
