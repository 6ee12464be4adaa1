import numpy as np
import pytest

from preprocessing import shards
from preprocessing.config import WindowConfig
from preprocessing.schema import Examples
from preprocessing.window import ReplayWindow, window_size


@pytest.fixture
def read(shard):
    return shards.read(shard)


def numbered(examples, first):
    """The same examples, with their scores counting up from `first`."""
    return examples._replace(score=first + np.arange(len(examples.score)))


def test_window_size():
    assert [window_size(total, 1000) for total in (10, 1000, 16_000)] == [10, 1000, 4733]


def test_examples_survive_packing(read):
    window = ReplayWindow(WindowConfig(), read.shape)
    window.add(read.examples)
    for name, kept, original in zip(
        Examples._fields, window.newest(9999), read.examples, strict=True
    ):
        assert kept.dtype == original.dtype
        np.testing.assert_allclose(kept, original, atol=5e-4 if name == "policy" else 0)


def test_samples_come_from_the_whole_window_and_nowhere_else(read):
    window, total = (
        ReplayWindow(WindowConfig(window_scale=50), read.shape),
        len(read.examples.score),
    )
    window.add(numbered(read.examples, 0))
    sample = window.sample(5000, np.random.default_rng(0))
    assert set(sample.score) == set(range(total - window_size(total, 50), total))
    assert len({planes.tobytes() for planes in sample.planes[sample.score == total - 1]}) == 8


def test_memory_bounds_the_window(read):
    window = ReplayWindow(WindowConfig(window_scale=10**6, window_memory_mb=1), read.shape)
    count = len(read.examples.score)
    for first in range(0, 50 * count, count):
        window.add(numbered(read.examples, first))
    assert len(window) == 2**20 // (66 + 4 + 52 + 25 + 28)
    assert window.newest(10**6).score.tolist() == list(range(50 * count))[-len(window) :]


def test_a_window_refilled_backwards_equals_the_original(read):
    config, count = WindowConfig(window_scale=300), len(read.examples.score)
    parts = [numbered(read.examples, index * count) for index in range(9)]
    original = ReplayWindow(config, read.shape)
    refilled = ReplayWindow(config, read.shape, positions=9 * count)
    for part in parts:
        original.add(part)
    while not refilled.is_full:
        refilled.add_older(parts.pop())
    assert parts
    np.testing.assert_equal(refilled.newest(10**6), original.newest(10**6))
