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

from minigo import files
from minigo.architecture import MINIGO_FIELDS, NetworkConfig, random_weights, weight_shapes
from minigo.errors import InputError, NewerFormatError

FORMAT = "minigo-model"
FORMAT_VERSION = 1
SUFFIX = ".safetensors"
BUNDLED = "bundled"  # In place of a path: the trained 9x9 model that comes with the package.
BUNDLED_PATH = Path(__file__).with_name(f"{BUNDLED}{SUFFIX}")
_MINIGO_SUFFIXES = (".minigo", ".pb", ".index", ".meta")


@dataclasses.dataclass(frozen=True)
class Model:
    """A network's configuration and weights."""

    config: NetworkConfig
    weights: dict[str, np.ndarray]
    step: int = 0  # optimiser steps that made it
    # Whatever else the file carries. A checkpoint keeps the trainer's state here.
    extra_tensors: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    extra_metadata: dict[str, str] = dataclasses.field(default_factory=dict)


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
        **{key: str(getattr(model.config, key)) for key in _fields(model.config.architecture)},
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "step": str(model.step),
        "crc32": _checksum(tensors),
    }
    return safetensors.numpy.save(tensors, metadata)


def _fields(architecture: str) -> list[str]:
    """Those of NetworkConfig that a file of this architecture states."""
    names = (field.name for field in dataclasses.fields(NetworkConfig))
    return [name for name in names if architecture == "minigo" or name not in MINIGO_FIELDS]


def numbered_models(folder: Path) -> dict[int, Path]:
    """The generations in a `models` folder, oldest first."""
    paths = (path for path in folder.glob(f"*{SUFFIX}") if path.stem.isdecimal())
    return dict(sorted((int(path.stem), path) for path in paths))


def resolve(path: str | os.PathLike[str]) -> Path:
    """The file that `path` means: itself, a run directory's newest model, or the bundled one."""
    path = Path(path)
    if path == Path(BUNDLED) and not path.exists():
        path = BUNDLED_PATH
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
    raise InputError(f"cannot load model {path}: {cause}")


def _assemble(tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> Model:
    if metadata.pop("crc32") != _checksum(tensors):
        raise InputError("it is damaged (wrong checksum)")
    fields: dict[str, Any] = {}
    for key in _fields(metadata["architecture"]):
        kind, text = type(getattr(NetworkConfig, key)), metadata.pop(key)
        fields[key] = text == "True" if kind is bool else kind(text)
    config = NetworkConfig(**fields)
    weights = {}
    for name, shape in weight_shapes(config).items():
        weights[name] = tensors.pop(name)
        if weights[name].shape != shape or weights[name].dtype != np.float32:
            raise InputError(f"{name} is not float32 of shape {shape}")
        if not np.isfinite(weights[name]).all():
            raise InputError(f"{name} is not finite")
    return Model(config, weights, int(metadata.pop("step")), tensors, metadata)


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].tobytes(), crc)
    return f"{crc:08x}"
