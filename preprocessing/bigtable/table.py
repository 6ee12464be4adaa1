"""One Bigtable table: connecting, creating it, and calls that outlast passing errors."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import random
import time
import warnings
from typing import Any, Callable, Iterator, Sequence, TypeVar

import grpc
from google.api_core import exceptions
from google.auth import exceptions as auth_exceptions
from google.cloud import bigtable_admin_v2 as admin
from google.cloud.bigtable import data
from google.cloud.bigtable.data import read_modify_write_rules, row_filters
from google.cloud.bigtable_admin_v2.services.bigtable_table_admin import transports

from minigo.errors import InputError, MinigoError
from preprocessing.queues import ServiceAwayError

METADATA, TFEXAMPLE = "metadata", "tfexample"

_PASSING = (
    exceptions.ServiceUnavailable,
    exceptions.DeadlineExceeded,
    exceptions.Aborted,
    exceptions.Cancelled,
    exceptions.InternalServerError,
    exceptions.ResourceExhausted,
    auth_exceptions.TransportError,
)
_CALL_SECONDS = 30.0
_FIRST_CONTACT_SECONDS = 10.0  # A mistyped address should not get the patience of an outage.
_MAX_PAUSE_SECONDS = 5.0
_ROWS_PER_CALL = 256  # At 19x19 that is under 3 MB, and gRPC's usual limit is 4 MiB.

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Patience:
    """How a caller sits out an outage."""

    seconds: float = 600.0
    warn: Callable[[str], None] = lambda message: None
    should_stop: Callable[[], bool] = lambda: False
    from_the_start: bool = False  # for an address that has answered before


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The client reports a bulk write's failures as a group of wrappers."""
    if isinstance(error, data.FailedMutationEntryError) and error.__cause__:
        yield from _causes(error.__cause__)
    elif hasattr(error, "exceptions"):
        for inner in error.exceptions:
            yield from _causes(inner)
    else:
        yield error


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300]


def _admin_client() -> Any:
    """Unlike the data client, this one would ignore the emulator and look for credentials."""
    host, transport = os.environ.get("BIGTABLE_EMULATOR_HOST"), None
    if host is not None:
        transport = transports.BigtableTableAdminGrpcTransport(channel=grpc.insecure_channel(host))
    return admin.BigtableTableAdminClient(transport=transport)


class Table:
    """An open Bigtable table.

    Every method may be repeated safely, except that a repeated `increment` counts twice.
    """

    def __init__(self, project: str, instance: str, name: str, patience: Patience) -> None:
        self.name = name
        self._parent = f"projects/{project}/instances/{instance}"
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Connecting to Bigtable emulator")
                self._client = data.BigtableDataClient(project=project)
        except auth_exceptions.GoogleAuthError as error:
            raise InputError(f"cannot sign in to Bigtable: {_one_line(error)}") from None
        # The client's own retries are off: they know nothing of warnings or of Ctrl-C.
        self._table = self._client.get_table(
            instance,
            name,
            default_read_rows_operation_timeout=_CALL_SECONDS,
            default_read_rows_attempt_timeout=None,
            default_mutate_rows_operation_timeout=_CALL_SECONDS,
            default_mutate_rows_attempt_timeout=None,
            default_operation_timeout=_CALL_SECONDS,
            default_read_rows_retryable_errors=(),
            default_mutate_rows_retryable_errors=(),
        )
        brief = Patience(min(patience.seconds, _FIRST_CONTACT_SECONDS))
        self.patience = patience if patience.from_the_start else brief
        try:
            self._retrying(self._create_if_missing)
        except MinigoError as error:
            self.close()
            raise (error if patience.from_the_start else InputError(str(error))) from None
        self.patience = patience

    def close(self) -> None:
        self._client.close()

    def delete(self) -> None:
        """Deletes the whole table."""
        with _admin_client() as client:
            name = f"{self._parent}/tables/{self.name}"
            self._retrying(lambda: client.delete_table(name=name, timeout=_CALL_SECONDS))

    def read(
        self,
        ranges: Sequence[tuple[str, str]],
        limit: int | None = None,
        row_filter: row_filters.RowFilter | None = None,
    ) -> list[data.Row]:
        """The rows from each start up to each end, in order, with each column's newest cell."""
        if not ranges:  # To Bigtable that would mean the whole table.
            return []
        newest = row_filters.CellsColumnLimitFilter(1)
        query = data.ReadRowsQuery(
            row_ranges=[data.RowRange(start, end) for start, end in ranges],
            limit=limit,
            row_filter=row_filters.RowFilterChain([row_filter, newest]) if row_filter else newest,
        )
        return self._retrying(lambda: self._table.read_rows(query))

    def write(self, rows: Sequence[tuple[str | bytes, Sequence[data.Mutation]]]) -> None:
        """Each row changes as a whole, but the rows in any order."""
        entries = [data.RowMutationEntry(key, list(changes)) for key, changes in rows]
        for at in range(0, len(entries), _ROWS_PER_CALL):
            part = entries[at : at + _ROWS_PER_CALL]
            self._retrying(functools.partial(self._table.bulk_mutate_rows, part))

    def increment(self, key: str, column: str, amount: int) -> int:
        """Returns the new value."""
        rule = read_modify_write_rules.IncrementRule(METADATA, column, amount)
        return int(self._retrying(lambda: self._table.read_modify_write_row(key, rule))[0])

    def _create_if_missing(self) -> None:
        """Only a missing table needs an administrator's rights."""
        with contextlib.suppress(exceptions.NotFound):
            query = data.ReadRowsQuery(row_keys="table_state")
            self._table.read_rows(query, operation_timeout=_FIRST_CONTACT_SECONDS)
            return
        family = admin.ColumnFamily(gc_rule=admin.GcRule(max_num_versions=1))
        table = admin.Table(column_families={METADATA: family, TFEXAMPLE: family})
        with _admin_client() as client, contextlib.suppress(exceptions.AlreadyExists):
            client.create_table(
                parent=self._parent, table_id=self.name, table=table, timeout=_CALL_SECONDS
            )

    def _retrying(self, call: Callable[[], Result]) -> Result:
        patience, started, pause = self.patience, time.monotonic(), 0.05
        has_warned = False
        while True:
            try:
                return call()
            except (
                exceptions.GoogleAPIError,
                auth_exceptions.GoogleAuthError,
                data.MutationsExceptionGroup,
            ) as error:
                causes = list(_causes(error))
            where = f"Bigtable's {self._parent}/tables/{self.name}"
            for cause in (cause for cause in causes if not isinstance(cause, _PASSING)):
                raise MinigoError(f"{where} refused a call: {_one_line(cause)}")
            waited = time.monotonic() - started
            if waited >= patience.seconds or patience.should_stop():
                raise ServiceAwayError(
                    f"cannot reach {where} after {waited:.0f} s: {_one_line(causes[0])}"
                )
            if waited > 1 and not has_warned:
                patience.warn(f"{where} is away; trying for {patience.seconds:g} s")
                has_warned = True
            time.sleep(random.uniform(pause / 2, pause))  # So that workers do not return as one.
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)
