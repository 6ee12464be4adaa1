"""Typed vectors, compiled, against NumPy."""

import numba
import numpy as np
import pytest

from minigo.inference import staging
from minigo.inference.staging import Variable, load, loop, staged, store

TYPES = [np.float32, np.int32, np.int16, np.int8, np.uint8]


@staged
def _arithmetic(left, right, out):
    for at in loop(left.shape[0], 8):
        a, b = load(left, at, 8), load(right, at, 8)
        store(out, at, staging.maximum(3 - a * b + staging.broadcast(left, 1, 8), b))


@staged
def _column_sums(rows, out):
    sums = Variable(staging.splat(0, 4, out.dtype))
    for row in loop(rows.shape[0]):
        sums.value += staging.convert(load(rows, row * rows.shape[1], 4), out.dtype)
    store(out, 0, sums.value)


@numba.njit
def arithmetic(left, right, out):
    _arithmetic(left, right, out)


@numba.njit
def column_sums(rows, out):
    _column_sums(rows, out)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_is_that_of_the_arrays_type(dtype):
    left, right = np.random.default_rng(0).integers(-128, 128, (2, 32)).astype(dtype)
    out = np.zeros_like(left)
    arithmetic(left, right, out)
    assert (out == np.maximum(3 - left * right + left[1], right)).all()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.uint8, np.int32),
        (np.int8, np.int32),
        (np.int32, np.int8),
        (np.uint8, np.float32),
        (np.int16, np.float32),
        (np.float32, np.int32),
    ],
)
def test_conversion_is_numpys(source, target):
    rows = np.random.default_rng(0).uniform(-300, 300, (5, 4))
    rows = rows.astype(source) if source is np.float32 else rows.astype(int).astype(source)
    out = np.zeros(4, target)
    column_sums(rows, out)
    assert (out == rows.astype(target).sum(axis=0, dtype=target)).all()


def test_types_do_not_mix_silently():
    with pytest.raises(TypeError, match="use `convert`"):
        arithmetic(np.zeros(8, np.float32), np.zeros(8, np.int32), np.zeros(8, np.float32))
