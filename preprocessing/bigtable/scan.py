"""Reads of rows that go on after a failure, and that run side by side.

No threads are needed for that. Each read is a stream that the server works on, and that gRPC
receives without Python, while the caller is busy with an earlier one.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
from typing import Any, Generator, Iterable, Protocol, Sequence, TypeVar

from preprocessing.bigtable import rows
from preprocessing.bigtable.connection import Connection, google_errors, joined
from preprocessing.bigtable.patience import FAILURES, Attempts
from preprocessing.bigtable.rows import KeyRange, Message, StoredRow

Label = TypeVar("Label")


class Retrier(Protocol):
    """What a scan needs of its table."""

    connection: Connection
    call_seconds: float

    def attempts(self) -> Attempts: ...

    def recover(self, error: BaseException, attempts: Attempts) -> None: ...


class Scan:
    """One read of the rows in some ranges of keys. Its result must fit into memory."""

    def __init__(
        self,
        table: Retrier,
        ranges: Sequence[KeyRange],
        keep: Message = rows.NEWEST_CELLS,
        limit: int | None = None,
    ) -> None:
        self._table = table
        self._ranges = [(start.encode(), end.encode()) for start, end in ranges]
        self._keep = keep
        self._limit = limit
        self._found: list[StoredRow] = []
        self._stream: Any = None

    def start(self) -> Scan:
        """Sends the request ahead of `result`, which is left to deal with any failure."""
        with contextlib.suppress(*FAILURES):
            self._stream = self._request()
        return self

    def cancel(self) -> None:
        if self._stream is not None:
            self._stream.cancel()

    def result(self) -> list[StoredRow]:
        """The rows, in order. After a failure only those beyond the last one are asked for."""
        attempts = self._table.attempts()
        while True:
            # A stream that was sent ahead may have passed its deadline just by lying unread.
            before, was_sent_ahead = len(self._found), self._stream is not None
            try:
                self._receive()
                return self._found
            except FAILURES as error:
                if len(self._found) > before:
                    attempts = self._table.attempts()
                elif not was_sent_ahead:
                    self._table.recover(error, attempts)

    def _receive(self) -> None:
        self._stream = self._stream or self._request()
        messages: list[bytes] = []
        try:
            with google_errors():
                messages.extend(self._stream or ())  # A failure leaves those that came.
        finally:
            self.cancel()
            self._stream = None
            self._found += rows.committed(joined("ReadRows", messages).chunks)

    def _request(self) -> Any:
        """None if nothing is left, since no range would mean the whole table, and 0 no limit."""
        first = self._found[-1].key + b"\0" if self._found else b""
        ranges = [
            {"start_key_closed": max(start, first), "end_key_open": end}
            for start, end in self._ranges
            if max(start, first) < end
        ]
        if not ranges or len(self._found) == self._limit:
            return None
        return self._table.connection.call(
            "ReadRows",
            self._table.call_seconds,
            rows={"row_ranges": ranges},
            filter=self._keep,
            rows_limit=self._limit - len(self._found) if self._limit else 0,
        )


def side_by_side(
    scans: Iterable[tuple[Label, Scan]], at_once: int
) -> Generator[tuple[Label, list[StoredRow]], None, None]:
    """Yields each scan's label and result, in order, while up to `at_once` of them run."""
    started = ((label, scan.start()) for label, scan in scans)
    running: collections.deque[tuple[Label, Scan]] = collections.deque()
    try:
        running.extend(itertools.islice(started, at_once))
        while running:
            label, scan = running.popleft()
            found = scan.result()
            running.extend(itertools.islice(started, 1))
            yield label, found
    finally:
        for _, scan in running:
            scan.cancel()
