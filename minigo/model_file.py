"""A model as one safetensors file that describes itself. docs/formats.md has the layout."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from minigo import board_weights, files
from minigo.architecture import MINIGO_FIELDS, NetworkConfig, random_weights, weight_shapes
from minigo.errors import CustomCodeError, DamagedFileError, InputError, NewerFormatError
from minigo.layer_kinds import CUSTOM_PREFIX

FORMAT = "minigo-model"
FORMAT_VERSION = 1
SUFFIX = ".safetensors"
# The trained models that come with the package. Their names stand in place of a path.
ALL_BOARDS = "allboards"
BUNDLED = "bundled"  # It knows only 9x9, and never changes.
PACKAGED = {name: Path(__file__).with_name(f"{name}{SUFFIX}") for name in (ALL_BOARDS, BUNDLED)}
BUNDLED_PATH = PACKAGED[BUNDLED]
_MAX_STEP = 2**31 - 1  # Optimisers count in 32 bits.
_MINIGO_SUFFIXES = (".minigo", ".pb", ".index", ".meta")
# The fields of NetworkConfig that every file states. Any later field is stated only where it is
# not at its default, and has its default where a file is silent.
_FIRST_FIELDS = (
    "architecture",
    "input_features",
    "board_size",
    "trunk_layers",
    "conv_width",
    "fc_width",
)


@dataclasses.dataclass(frozen=True)
class Model:
    """A network's configuration and weights."""

    config: NetworkConfig
    weights: dict[str, np.ndarray]
    step: int = 0  # optimiser steps that made it
    # Whatever else the file carries. A checkpoint keeps the trainer's state here.
    extra_tensors: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    extra_metadata: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def board_sizes(self) -> tuple[int, ...]:
        """Those that it was last trained on."""
        return board_weights.board_sizes(self.weights) or (self.config.board_size,)

    def on_board(self, board_size: int) -> Model:
        """The model for one board alone, without extras, or an InputError."""
        config = self.config.on_board(board_size)
        return Model(config, board_weights.for_board(self.weights, board_size), self.step)


def untrained(config: NetworkConfig, seed: int | None = None) -> Model:
    """A model with random weights."""
    return Model(config, random_weights(config, seed))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Publishes a model at exactly `path`."""
    files.publish(Path(path), dumps(model))


def dumps(model: Model) -> bytes:
    """The contents of a model file."""
    tensors = {**model.weights, **model.extra_tensors}
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {
        **model.extra_metadata,
        **_stated_fields(model.config),
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "step": str(model.step),
        "crc32": _checksum(tensors),
    }
    return safetensors.numpy.save(tensors, metadata)


def _required_fields(architecture: str) -> tuple[str, ...]:
    return _FIRST_FIELDS + (MINIGO_FIELDS if architecture == "minigo" else ())


def _stated_fields(config: NetworkConfig) -> dict[str, str]:
    required = _required_fields(config.architecture)
    return {
        field.name: str(getattr(config, field.name))
        for field in dataclasses.fields(config)
        if field.name in required or getattr(config, field.name) != field.default
    }


def _take_config(metadata: dict[str, str]) -> NetworkConfig:
    """The reverse of `_stated_fields`. It removes them from `metadata`."""
    required = _required_fields(metadata["architecture"])
    values: dict[str, Any] = {}
    for field in dataclasses.fields(NetworkConfig):
        if field.name in required or field.name in metadata:
            kind: Any = type(field.default)
            text = metadata.pop(field.name)
            if kind is bool and text not in ("True", "False"):
                raise InputError(f"its {field.name} is neither True nor False")
            values[field.name] = text == "True" if kind is bool else kind(text)
    return NetworkConfig(**values)


def custom_trunk_needed(name: object = "the model") -> CustomCodeError:
    """The refusal of a model whose trunk is a user's code, if that code was not given."""
    return CustomCodeError(
        f"{name} has a custom trunk, so it needs --custom=FILE.py with the `trunk` that it was "
        "made with (in Python: trunk= of dual_net.load_evaluator or EstimatorConfig)"
    )


def numbered_models(folder: Path) -> dict[int, Path]:
    """The generations in a `models` folder, oldest first."""
    paths = (path for path in folder.glob(f"*{SUFFIX}") if path.stem.isdecimal())
    return dict(sorted((int(path.stem), path) for path in paths))


def resolve(path: str | os.PathLike[str]) -> Path:
    """The file that `path` means: itself, a run directory's newest model, or a packaged one."""
    path = Path(path)
    if str(path) in PACKAGED and not path.exists():
        path = PACKAGED[str(path)]
    if path.is_dir():
        models = numbered_models(path / "models") or numbered_models(path)
        if not models:
            raise InputError(f"{path} holds no models; name a model file or a run directory")
        return models[max(models)]
    is_checkpoint = not path.exists() and Path(f"{path}.index").exists()
    if is_checkpoint or (path.suffix in _MINIGO_SUFFIXES and _is_foreign(path)):
        raise InputError(
            f"{path} is in Minigo's format; convert it with `minigo import_model {path} "
            "--export_path=FILE`"
        )
    if not path.exists():
        raise InputError(f"model {path} does not exist; name a model file or a run directory")
    return path


def _is_foreign(path: Path) -> bool:
    """A safetensors file starts with its header's length in eight bytes, and then JSON."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(10)[8:] != b'{"'
    return False


def load(path: str | os.PathLike[str]) -> Model:
    """Reads and checks the model that `resolve` finds."""
    path = resolve(path)
    try:
        with safetensors.safe_open(path, framework="np") as file:
            metadata = dict(file.metadata() or {})
            if metadata.pop("format", None) != FORMAT:
                raise InputError("it is a safetensors file of some other program")
            version = int(metadata.pop("format_version"))
            if version > FORMAT_VERSION:
                raise NewerFormatError(
                    f"{path} has format version {version}, which needs a newer minigo"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _assemble(tensors, metadata)
    except NewerFormatError:
        raise
    except KeyError as error:
        cause = f"it lacks {error}"
    except (safetensors.SafetensorError, TypeError):
        cause = "it is damaged or not a safetensors file"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise DamagedFileError(f"cannot load model {path}: {cause}")


def _assemble(tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> Model:
    if metadata.pop("crc32") != _checksum(tensors):
        raise InputError("it is damaged (wrong checksum)")
    config = _take_config(metadata)
    shapes = weight_shapes(config)
    if config.custom_trunk:  # Only its code knows these shapes, and checks them when it is built.
        shapes.update({x: tensors[x].shape for x in tensors if x.startswith(CUSTOM_PREFIX)})
    kept_apart = list(filter(board_weights.is_kept_apart, shapes))
    for size in board_weights.board_sizes(tensors):
        shapes.update({board_weights.name_on(name, size): shapes[name] for name in kept_apart})
    weights = {}
    for name, shape in shapes.items():
        weights[name] = tensors.pop(name)
        if weights[name].shape != shape or weights[name].dtype != np.float32:
            raise InputError(f"{name} is not float32 of shape {shape}")
        if not np.isfinite(weights[name]).all():
            raise InputError(f"{name} is not finite")
        if "/moving_variance" in name and (weights[name] < 0).any():
            raise InputError(f"{name} is negative")
    step = int(metadata.pop("step"))
    if not 0 <= step <= _MAX_STEP:
        raise InputError(f"its step, {step!s:.40}, is not from 0 to {_MAX_STEP}")
    return Model(config, weights, step, tensors, metadata)


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].tobytes(), crc)
    return f"{crc:08x}"
