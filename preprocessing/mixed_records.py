"""Record files of several board sizes, and one stream of batches from all of them."""

from __future__ import annotations

import itertools
from typing import Iterable, Iterator, NamedTuple, Sequence

from minigo.architecture import NetworkConfig
from preprocessing.record_files import RecordFiles
from preprocessing.remote import Location
from preprocessing.schema import Examples


class MixedRecords(NamedTuple):
    """The files of each board size, in rising order. Their planes are of one feature set."""

    parts: Sequence[RecordFiles]

    @property
    def board_sizes(self) -> tuple[int, ...]:
        return tuple(part.shape.board_size for part in self.parts)

    @property
    def paths(self) -> list[Location]:
        return [path for part in self.parts for path in part.paths]

    @property
    def examples(self) -> int:
        return sum(part.examples for part in self.parts)

    @property
    def skipped(self) -> int:
        """Damaged files. Their size is unknown, so each part counts all of them."""
        return self.parts[0].skipped

    def require_fit(self, network: NetworkConfig, owner: str) -> None:
        """Refuses other planes than the network's, and boards that its weights do not fit."""
        for part in self.parts:
            part.require_fit(network.on_board(part.shape.board_size), owner)


def interleaved(
    streams: Sequence[Iterable[Examples]], weights: Sequence[float], batches_in_a_row: int
) -> Iterator[Examples]:
    """Takes from endless streams in proportion to their weights, spread as evenly as can be."""
    iterators, turns = list(map(iter, streams)), [0] * len(streams)
    while True:
        chosen = min(range(len(turns)), key=lambda index: (turns[index] + 0.5) / weights[index])
        turns[chosen] += 1
        yield from itertools.islice(iterators[chosen], batches_in_a_row)
