"""The `Evaluator` over a library from `minigo export --format=aot`. It needs only NumPy."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

import numpy as np

from minigo import feature_sets
from minigo.errors import InputError, MinigoError, NewerFormatError
from minigo.evaluator import Prediction, checked_inputs

LIBRARY_NAME = "libminigo.so"
INTERFACE_VERSION = 1


class CompiledLibrary:
    """An exported library as an `Evaluator`.

    Takes the library or its folder. A library is code, so load only those that you trust.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path).absolute()
        path = path / LIBRARY_NAME if path.is_dir() else path
        try:
            library = ctypes.CDLL(str(path))
            version = library.minigo_interface_version()
        except (OSError, AttributeError) as error:
            raise InputError(f"cannot load the library {error}") from None
        if version > INTERFACE_VERSION:
            raise NewerFormatError(
                f"{path} has interface version {version}, which needs a newer minigo"
            )
        library.minigo_input_features.restype = ctypes.c_char_p
        self.input_features: str = library.minigo_input_features().decode()
        self.num_planes = feature_sets.num_planes(self.input_features)
        self.batch_size: int = library.minigo_batch_size()
        self.board_size: int = library.minigo_board_size()
        self._run = library.run
        self._run.argtypes = [ctypes.c_void_p] * 6

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes any number of positions, and pads them to whole batches."""
        planes, komi = checked_inputs(planes, komi, self.num_planes)
        count, size = planes.shape[:2]
        if size != self.board_size:
            raise InputError(f"the library is for {self.board_size} lines, and not for {size}")
        missing = -count % self.batch_size
        inputs = [np.pad(x, [(0, missing)] + [(0, 0)] * (x.ndim - 1)) for x in (planes, komi)]
        shapes = (size * size + 1,), (), (), (size * size,)
        outputs = [np.empty((count + missing, *shape), np.float32) for shape in shapes]
        for at in range(0, count, self.batch_size):
            if self._run(*(array[at:].ctypes.data for array in inputs + outputs)):
                raise MinigoError("the compiled library failed")
        return Prediction(*(array[:count] for array in outputs))
