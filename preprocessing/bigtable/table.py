"""One Bigtable table: creating it, and calls that outlast passing errors."""

from __future__ import annotations

import contextlib
import copy
import functools
from typing import Any, Callable, Sequence, TypeVar

from google.api_core import exceptions

from minigo.errors import InputError, MinigoError
from preprocessing.bigtable import connection, rows
from preprocessing.bigtable.patience import FAILURES, Attempts, Patience, is_passing
from preprocessing.bigtable.rows import METADATA, TFEXAMPLE, KeyRange, Message, StoredRow
from preprocessing.bigtable.scan import Scan

_CALL_SECONDS = 30.0
_FIRST_CONTACT_SECONDS = 10.0  # A mistyped address should not get the patience of an outage.
_BRIEF_SECONDS = 5.0
_ROWS_PER_CALL = 256  # At 19x19 that is under 3 MB, and gRPC's usual limit is 4 MiB.

Result = TypeVar("Result")


class Table:
    """An open Bigtable table, for any number of threads. It is created whenever it is missing.

    Every method may be repeated safely, except that a repeated `increment` counts twice.
    """

    def __init__(self, project: str, instance: str, name: str, patience: Patience) -> None:
        self.name = name
        self._parent = f"projects/{project}/instances/{instance}"
        self._path = f"{self._parent}/tables/{name}"
        brief = Patience(min(patience.seconds, _FIRST_CONTACT_SECONDS))
        self.patience = patience if patience.from_the_start else brief
        self.call_seconds = _FIRST_CONTACT_SECONDS
        self.connection = connection.Connection(self._path)
        try:
            self.row("table_state")
        except BaseException as error:  # Ctrl-C too.
            self.close()
            if isinstance(error, MinigoError) and not patience.from_the_start:
                raise InputError(str(error)) from None
            raise
        self.patience, self.call_seconds = patience, _CALL_SECONDS

    def close(self) -> None:
        """A call that another thread is making ends with a `ServiceAwayError`."""
        self.connection.close()

    def briefly(self) -> Table:
        """The same table and connection, for calls that must not wait out an outage."""
        brief = copy.copy(self)
        brief.patience = Patience(min(self.patience.seconds, _BRIEF_SECONDS))
        brief.call_seconds = _BRIEF_SECONDS
        return brief

    def delete(self) -> None:
        """Deletes the whole table."""
        with connection.admin_client() as client:
            self._retrying(lambda: client.delete_table(name=self._path, timeout=_CALL_SECONDS))

    def row(self, key: str) -> StoredRow:
        """With each column's newest cell, and with none if the row is missing."""
        return next(iter(Scan(self, [rows.only(key)]).result()), StoredRow(key.encode(), []))

    def read(
        self, ranges: Sequence[KeyRange], limit: int | None = None, row_filter: Any = None
    ) -> list[Any]:
        """A `Scan` for each column's newest cell, with the filters and rows of Google's client."""
        from google.cloud.bigtable import data

        keep = rows.NEWEST_CELLS
        if row_filter:
            keep = rows.chain(row_filter._to_dict(), keep)
        found = []
        for row in Scan(self, ranges, keep, limit or None).result():
            cells = [
                data.Cell(cell.value, row.key, cell.family, cell.qualifier, cell.microseconds)
                for cell in row.cells
            ]
            found.append(data.Row(row.key, cells))
        return found

    def write(self, rows: Sequence[tuple[str | bytes, Sequence[Any]]]) -> None:
        """Each row changes as a whole, but the rows in any order.

        A mutation is a `Message`, or one of Google's client.
        """
        entries = [
            {
                "row_key": key.encode() if isinstance(key, str) else key,
                "mutations": [x if isinstance(x, dict) else x._to_dict() for x in changes],
            }
            for key, changes in rows
        ]
        for at in range(0, len(entries), _ROWS_PER_CALL):
            self._retrying(functools.partial(self._mutate, entries[at : at + _ROWS_PER_CALL]))

    def increment(self, key: str, column: str, amount: int) -> int:
        """Returns the new value."""
        rule = {
            "family_name": METADATA,
            "column_qualifier": column.encode(),
            "increment_amount": amount,
        }
        answer = self._call("ReadModifyWriteRow", row_key=key.encode(), rules=[rule])
        row = connection.joined("ReadModifyWriteRow", [answer]).row
        value = row.families[0].columns[0].cells[0].value
        return int.from_bytes(value, "big", signed=True)

    def change_if(
        self,
        key: str,
        condition: Message,
        then: Sequence[Message] = (),
        otherwise: Sequence[Message] = (),
    ) -> None:
        """Checks and changes a row in one step. An answer can get lost, so read it afterwards."""
        self._call(
            "CheckAndMutateRow",
            row_key=key.encode(),
            predicate_filter=condition,
            true_mutations=then,
            false_mutations=otherwise,
        )

    def attempts(self) -> Attempts:
        return Attempts(self._path, self.patience)

    def recover(self, error: BaseException, attempts: Attempts) -> None:
        """Returns when a call that has failed should be made again, and otherwise raises."""
        if isinstance(error, exceptions.NotFound):
            try:
                if self._create():
                    return
            except FAILURES as failure:
                if not is_passing(failure):
                    raise attempts.refusal(failure) from None
                error = failure
        elif not is_passing(error):
            raise attempts.refusal(error) from None
        attempts.pause(error, is_hopeless=self.connection.is_closed)

    def _create(self) -> bool:
        """False if it exists after all. Only this and `delete` need an administrator's rights."""
        family = {"gc_rule": {"max_num_versions": 1}}
        table = {"column_families": {METADATA: family, TFEXAMPLE: family}}
        with connection.admin_client() as client, contextlib.suppress(exceptions.AlreadyExists):
            client.create_table(
                parent=self._parent, table_id=self.name, table=table, timeout=self.call_seconds
            )
            return True
        return False

    def _mutate(self, entries: list[Message]) -> None:
        stream = self.connection.call("MutateRows", self.call_seconds, entries=entries)
        with connection.google_errors():
            statuses = [entry.status for entry in connection.joined("MutateRows", stream).entries]
        failures = [exceptions.from_grpc_status(x.code, x.message) for x in statuses if x.code]
        if failures:
            raise min(failures, key=is_passing)  # A refusal, if there is one.
        if len(statuses) != len(entries):
            raise exceptions.Aborted("not every row was acknowledged")

    def _call(self, method: str, **fields: Any) -> Any:
        return self._retrying(lambda: self.connection.call(method, self.call_seconds, **fields))

    def _retrying(self, call: Callable[[], Result]) -> Result:
        attempts = self.attempts()
        while True:
            try:
                return call()
            except FAILURES as error:
                self.recover(error, attempts)
