"""The lease by which one loop at a time holds a table.

It is a cell of the row `table_state`, and only changes by compare-and-set. Its age is measured on
the server's clock, so the clocks of the loops' machines do not matter.
"""

from __future__ import annotations

import contextlib
import secrets
import threading
from typing import Iterator

from minigo.errors import InputError, MinigoError
from preprocessing.bigtable import layout, rows
from preprocessing.bigtable.rows import StoredCell
from preprocessing.bigtable.table import Table

_LEASE, _CLOCK = "loop_lease", "clock"
_LEASE_SECONDS = 60.0
_RENEWALS_PER_LEASE = 6


def _holder(cell: StoredCell) -> str:
    return cell.value.split(b" ", 2)[-1].decode(errors="replace")


class Lease:
    """One process's hold on a table. The cell is `RUN PROCESS PLACE`.

    A run is named by a word that stays with its folder. It replaces its own lease at once, since
    its folder's lock shows that the earlier process is dead. `place` is for people.
    """

    def __init__(self, table: Table, run_id: str, place: str) -> None:
        self._table = table
        self._run = f"{run_id} ".encode()
        self._value = f"{run_id} {secrets.token_hex(8)} {place}".encode(errors="replace")
        self._successor: str | None = None

    @property
    def is_lost(self) -> bool:
        return self._successor is not None

    def require(self) -> None:
        """Raises if another loop has been seen to hold the table."""
        if self.is_lost:
            raise MinigoError(
                f"the loop in {self._successor} has taken over table {self._table.name}; "
                "stop it or use another --cbt_table"
            )

    @contextlib.contextmanager
    def held(self) -> Iterator[Lease]:
        """Takes the lease or refuses, renews it on a thread, and gives it up at the end."""
        self._acquire()
        is_over = threading.Event()
        thread = threading.Thread(target=self._keep, args=[is_over], daemon=True)
        try:
            thread.start()
            yield self
        finally:
            is_over.set()
            with contextlib.suppress(MinigoError):  # Then it expires.
                self._table.briefly().change_if(
                    layout.STATE_ROW,
                    rows.holds(_LEASE, self._value),
                    then=[rows.delete_cell(_LEASE)],
                )

    def _acquire(self) -> None:
        while True:
            self._table.write([(layout.STATE_ROW, [rows.set_cell(_CLOCK, b"")])])
            row = self._table.row(layout.STATE_ROW)
            lease, clock = row.cell(_LEASE), row.cell(_CLOCK)
            if lease and lease.value == self._value:
                return
            if lease and clock and not lease.value.startswith(self._run):
                left = _LEASE_SECONDS - (clock.microseconds - lease.microseconds) / 1e6
                if left > 0:
                    raise InputError(
                        f"the loop in {_holder(lease)} is using table {self._table.name}; stop it "
                        f"or use another --cbt_table. If it is dead, try again in {left:.0f} s"
                    )
            self._replace(self._table, lease)

    def _keep(self, is_over: threading.Event) -> None:
        table = self._table.briefly()
        while not is_over.wait(_LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with contextlib.suppress(MinigoError):  # The loop reports an outage itself.
                lease = table.row(layout.STATE_ROW).cell(_LEASE)
                if lease and lease.value != self._value:
                    self._successor = _holder(lease)
                    return
                if not is_over.is_set():
                    self._replace(table, lease)  # An emptied table has none.

    def _replace(self, table: Table, lease: StoredCell | None) -> None:
        """Writes this lease, unless the cell has changed since `lease` was read."""
        write = [rows.delete_cell(_LEASE), rows.set_cell(_LEASE, self._value)]
        if lease:
            table.change_if(layout.STATE_ROW, rows.holds(_LEASE, lease.value), then=write)
        else:
            table.change_if(layout.STATE_ROW, rows.holds(_LEASE), otherwise=write)
