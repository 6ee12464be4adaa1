"""What a game queue is to those who use it. `file_queue` and `bigtable` are the two kinds."""

from __future__ import annotations

from typing import Any, Iterator, Protocol, Sequence

from minigo.errors import MinigoError
from minigo.game import TrainingGame
from preprocessing.shards import Shard


class ServiceAwayError(MinigoError):
    """The queue's service stayed away for longer than the caller would wait."""


class Writer(Protocol):
    """The side of a queue that self-play has."""

    def put(self, games: Sequence[TrainingGame]) -> object:
        """Stores whole games. Once it has returned, a reader will get each of them once."""


class Reader(Protocol):
    """The side of a queue that the trainer has.

    Hands out handles to a few games each, and loads them on request.
    """

    cursor: dict[str, int]  # A reader that is made with this goes on from here.
    poll_seconds: float  # a fair pause after finding nothing

    def take(self) -> Any:
        """The next handle, or None if there is none yet."""

    def skip_all(self) -> None:
        """Counts all that is there as taken."""

    def taken(self) -> Iterator[Any]:
        """Handles to the games before the cursor that still exist, newest first."""

    def read(self, handle: Any) -> Shard:
        """Raises an InputError that names what is damaged."""

    def read_each_shape(self, handle: Any) -> list[Shard]:
        """As `read`, where the games may differ in board or planes."""

    def backlog(self) -> int:
        """About how many handles are waiting."""
