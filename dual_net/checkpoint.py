"""The trainer's whole state, stored as a model file with more in it.

Its main weights are the averaged ones, so a checkpoint also loads and plays as a model.
"""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, Callable

import numpy as np

from minigo import board_weights, model_file
from minigo.errors import DamagedFileError, InputError, NewerFormatError
from minigo.model_file import Model

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """All that an Estimator needs to go on training.

    With only a model, training starts from its weights with a fresh optimiser.
    """

    model: Model
    # `latest/<weight>`, and Muon's `momentum/` and `velocity/` or else `sgd_momentum/`; or none.
    tensors: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    learning_rate_level: float = 0.0
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # the caller's, as JSON


def path_in(work_dir: Path) -> Path:
    return work_dir / f"checkpoint{model_file.SUFFIX}"


def _by_step(work_dir: Path) -> Path:
    return work_dir / "checkpoints"


def save(checkpoint: Checkpoint, work_dir: Path, keep: int = 1) -> None:
    """Replaces the checkpoint in `work_dir`. With `keep` above 1, that many also stay by step."""
    metadata = {
        "checkpoint_version": str(FORMAT_VERSION),
        "learning_rate_level": repr(checkpoint.learning_rate_level),
        "notes": json.dumps(checkpoint.notes),
    }
    model = dataclasses.replace(
        checkpoint.model, extra_tensors=checkpoint.tensors, extra_metadata=metadata
    )
    model_file.save(model, path_in(work_dir))
    if keep > 1:
        folder = _by_step(work_dir)
        model_file.save(model, folder / f"{model.step:09d}{model_file.SUFFIX}")
        kept = model_file.numbered_models(folder)
        # Later steps than this one are from training that was given up, so they go first.
        for step in sorted(kept, key=lambda step: (step <= model.step, step))[:-keep]:
            kept[step].unlink()


def copies(work_dir: Path) -> list[Path]:
    """The checkpoints that are kept to fall back on, newest first."""
    return list(model_file.numbered_models(_by_step(work_dir)).values())[::-1]


def read(path: Path) -> Checkpoint:
    """One checkpoint file. Raises DamagedFileError if training could not go on from it."""
    stored = model_file.load(path)
    metadata = stored.extra_metadata
    if "checkpoint_version" not in metadata:
        raise InputError(f"{path} is a model but not a checkpoint; move it away")
    try:
        version = int(metadata["checkpoint_version"])
        if version > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path} has checkpoint version {version}, which needs a newer minigo"
            )
        found = Checkpoint(
            model=Model(stored.config, stored.weights, stored.step),
            tensors=stored.extra_tensors,
            learning_rate_level=float(metadata["learning_rate_level"]),
            notes=json.loads(metadata["notes"]),
        )
        _require_possible(found)
    except NewerFormatError:
        raise
    except KeyError as error:
        raise DamagedFileError(f"cannot load checkpoint {path}: it lacks {error}") from None
    except ValueError as error:
        raise DamagedFileError(f"cannot load checkpoint {path}: {error}") from None
    return found


def _require_possible(checkpoint: Checkpoint) -> None:
    if not 0 <= checkpoint.learning_rate_level <= 1:
        raise ValueError("its learning_rate_level is not from 0 to 1")
    if not isinstance(checkpoint.notes, dict):
        raise ValueError("its notes are not a JSON object")
    weights = checkpoint.model.weights
    for name in weights if checkpoint.tensors else ():
        if f"latest/{name}" not in checkpoint.tensors:
            raise KeyError(f"latest/{name}")
    for size in board_weights.board_sizes(weights):
        for name in filter(board_weights.is_kept_apart, checkpoint.tensors):
            if board_weights.name_on(name, size) not in checkpoint.tensors:
                raise KeyError(board_weights.name_on(name, size))
    for name, tensor in checkpoint.tensors.items():
        kind, _, weight = name.partition("/")
        is_square = kind == "velocity" or "/moving_variance" in weight
        if not np.isfinite(tensor).all() or (is_square and (tensor < 0).any()):
            raise ValueError(f"{name} holds an impossible value")
        if tensor.shape != weights.get(weight, tensor).shape:
            raise ValueError(f"{name} has the wrong shape")


def load(
    work_dir: Path | None, warn: Callable[[str], None] = lambda message: None
) -> Checkpoint | None:
    """The checkpoint in `work_dir`, or if that is damaged an earlier one; None if there is none."""
    if work_dir is None or not path_in(work_dir).exists():
        return None
    damage = None
    for path in (path_in(work_dir), *copies(work_dir)):
        try:
            found = read(path)
        except DamagedFileError as error:
            damage = damage or error
        else:
            if damage:
                warn(f"{damage}; going on from {path}")
            return found
    raise DamagedFileError(f"{damage}; move it away to go on without the optimiser's state")
