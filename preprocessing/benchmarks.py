"""Times an input pipeline, in the terms of Graphcore's dataset benchmarks."""

from __future__ import annotations

import time
from typing import Callable, Iterator, NamedTuple


class Epoch(NamedTuple):
    """One timing of a pipeline. An element is a batch for one replica."""

    elements_processed: int
    total_bytes_processed: int
    time_elapsed: float  # seconds
    elements_per_second: float
    bandwidth: float  # GB a second


def measure(
    pull: Callable[[int], int], element_bytes: int, epochs: int, elements: int
) -> Iterator[Epoch]:
    """`pull(n)` takes at least n more elements from an endless pipeline, and says how many."""
    pull(1)  # Builds the graph and fills the shuffle buffer.
    for _ in range(epochs):
        started = time.perf_counter()
        count = pull(elements)
        seconds = time.perf_counter() - started
        size = count * element_bytes
        yield Epoch(count, size, seconds, count / seconds, size / seconds / 1e9)
