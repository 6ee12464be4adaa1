"""The trainer's whole state, stored as a model file with more in it.

Its main weights are the averaged ones, so a checkpoint also loads and plays as a model.
"""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any, Callable

import numpy as np

from minigo import model_file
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
        copies = model_file.numbered_models(folder)
        # Later steps than this one are from training that was given up, so they go first.
        for step in sorted(copies, key=lambda step: (step <= model.step, step))[:-keep]:
            copies[step].unlink()


def _newest_readable(work_dir: Path, warn: Callable[[str], None]) -> tuple[Path, Model]:
    older = reversed(model_file.numbered_models(_by_step(work_dir)).values())
    damage = None
    for path in (path_in(work_dir), *older):
        try:
            stored = model_file.load(path)
        except NewerFormatError:
            raise
        except InputError as error:
            damage = damage or error
        else:
            if damage:
                warn(f"{damage}; going on from {path}")
            return path, stored
    raise DamagedFileError(f"{damage}; move it away to go on without the optimiser's state")


def load(
    work_dir: Path | None, warn: Callable[[str], None] = lambda message: None
) -> Checkpoint | None:
    """The checkpoint in `work_dir`, or if that is damaged an earlier one; None if there is none."""
    if work_dir is None or not path_in(work_dir).exists():
        return None
    path, stored = _newest_readable(work_dir, warn)
    metadata = stored.extra_metadata
    try:
        version = int(metadata["checkpoint_version"])
        level, notes = float(metadata["learning_rate_level"]), json.loads(metadata["notes"])
    except (KeyError, ValueError):
        raise InputError(f"{path} is a model but not a checkpoint; move it away") from None
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has checkpoint version {version}, which needs a newer minigo"
        )
    model = Model(stored.config, stored.weights, stored.step)
    return Checkpoint(model, stored.extra_tensors, level, notes)
