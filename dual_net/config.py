"""Settings of training and of the device that it runs on."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, Callable, Dict, NamedTuple

from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing.schema import Examples

BACKENDS = ("tensorflow", "jax")
PRECISIONS = ("auto", "float32", "float16", "bfloat16", "int8")
XLA_MODES = ("auto", "off", "autocluster", "jit")
MUON_FIELDS = ("learning_rate", "weight_decay", "warmup_steps", "anneal_from")

# A user's own parts of the network and of its loss. docs/custom.md describes them.
TrunkFunction = Callable[[Any, NetworkConfig], Any]
ExtraLossFunction = Callable[[Dict[str, Any], Examples], Any]


class Sgd(NamedTuple):
    """Minigo's optimiser, with its defaults."""

    lr_rates: tuple[float, ...] = (0.01, 0.001, 0.0001)
    lr_boundaries: tuple[int, ...] = (400_000, 600_000)
    sgd_momentum: float = 0.9
    l2_strength: float = 1e-4


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    """The optimiser and the loss. The policy's loss has weight 1."""

    train_batch_size: int = 128  # for each replica
    learning_rate: float = 8e-3
    weight_decay: float = 0.03
    warmup_steps: int = 200
    average_steps: int = 125  # the horizon of the averaged weights; 0 turns averaging off
    value_cost_weight: float = 1.2
    score_cost_weight: float = 0.15
    ownership_cost_weight: float = 2.0
    train_threads: int = 0  # 0: one for each core
    # Setting any field of `Sgd` replaces Muon, and MUON_FIELDS go unused.
    lr_rates: tuple[float, ...] | None = None
    lr_boundaries: tuple[int, ...] | None = None
    sgd_momentum: float | None = None
    l2_strength: float | None = None
    # In board widths. A small one makes the predicted lead a median, and a large one a mean.
    score_huber_delta: float = 1.0
    anneal_from: float = 2 / 3  # the share of a run after which Muon's rate falls

    def __post_init__(self) -> None:
        sgd = self.sgd
        if sgd is None:
            return
        if len(sgd.lr_rates) != len(sgd.lr_boundaries) + 1:
            raise InputError(
                f"there are {len(sgd.lr_rates)} --lr_rates for {len(sgd.lr_boundaries)} "
                "--lr_boundaries; give one more rate than boundaries"
            )
        if list(sgd.lr_boundaries) != sorted(sgd.lr_boundaries):
            raise InputError("--lr_boundaries must be in rising order")

    @property
    def sgd(self) -> Sgd | None:
        """None means Muon."""
        given = {name: getattr(self, name) for name in Sgd._fields}
        given = {name: value for name, value in given.items() if value is not None}
        if len(self.lr_rates or ()) == 1:
            given.setdefault("lr_boundaries", ())
        return Sgd(**given) if given else None


@dataclasses.dataclass(frozen=True)
class DeviceConfig:
    """Where the network runs. `flags.definitions` says what each field means."""

    keras_backend: str = "tensorflow"
    use_gpu: bool | None = None  # None: if there is one
    gpu_device_list: tuple[int, ...] | None = None
    use_tpu: bool = False
    tpu_name: str | None = None
    tpu_zone: str | None = None
    gcp_project: str | None = None
    num_tpu_cores: int | None = None
    use_ipu: bool = False
    num_ipu_cores: int = 1
    reference_batch_size: int = 4096
    executable_cache_path: str | None = None
    emulate_device: bool = False
    iterations_per_loop: int | None = None
    precision: str = "auto"
    xla: str = "auto"
    run_eagerly: bool = False
    train_kernels: bool = True

    def __post_init__(self) -> None:
        named = [f"--use_{name}" for name in ("gpu", "tpu", "ipu") if getattr(self, f"use_{name}")]
        if len(named) > 1:
            raise InputError(f"{' and '.join(named)} exclude each other; give one")
        if self.emulate_device and not named:
            raise InputError("--emulate_device needs --use_gpu, --use_tpu or --use_ipu")
        if self.run_eagerly and self.xla in ("autocluster", "jit"):
            raise InputError(f"--run_eagerly builds no graph for --xla={self.xla} to compile")
        if self.keras_backend == "jax" and self.xla == "autocluster":
            raise InputError("--xla=autocluster is TensorFlow's; JAX takes jit or off")
        if self.use_tpu or self.use_ipu:
            conflicts = {
                "--keras_backend=jax": self.keras_backend == "jax",
                "--run_eagerly": self.run_eagerly,
                f"--xla={self.xla}": self.xla in ("off", "autocluster"),
            }
            for flag in (flag for flag, found in conflicts.items() if found):
                raise InputError(f"{named[0]} runs whole compiled TensorFlow graphs; drop {flag}")


@dataclasses.dataclass(frozen=True)
class SummaryConfig:
    """What training reports about itself."""

    summary_steps: int = 256
    profile: bool = False


@dataclasses.dataclass(frozen=True)
class EstimatorConfig:
    """What an Estimator trains, how, and where.

    Training starts from the checkpoint in `work_dir`, else from `load_file`, else from random
    weights. A stored network must be the one that `network` describes.
    """

    network: NetworkConfig = dataclasses.field(default_factory=NetworkConfig)
    training: TrainingConfig = dataclasses.field(default_factory=TrainingConfig)
    work_dir: Path | None = None
    load_file: Path | None = None
    seed: int | None = None
    device: DeviceConfig = dataclasses.field(default_factory=DeviceConfig)
    keep_checkpoint_max: int = 2
    trunk: TrunkFunction | None = None  # takes the place of the residual blocks
    extra_loss: ExtraLossFunction | None = None  # is added to the loss
    board_sizes: tuple[int, ...] = ()  # that its batches may have; by default only the network's

    def __post_init__(self) -> None:
        for name in ("work_dir", "load_file"):
            if isinstance(path := getattr(self, name), str):
                object.__setattr__(self, name, Path(path))
