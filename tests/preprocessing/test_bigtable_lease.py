"""One loop at a time holds a table."""

import concurrent.futures
import contextlib
import threading
import time
import types

import pytest

from minigo.errors import InputError, MinigoError
from preprocessing.config import BigtableConfig
from rl_loop.run import game_source
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import wait_until
from tests.preprocessing.test_bigtable_changes import drop_rows


def lease(table, run):
    from preprocessing.bigtable.lease import Lease

    return Lease(table.open().table, run, f"the folder of {run}")


def cell(queue):
    return queue.table.row("table_state").cell("loop_lease")


@pytest.fixture
def quick_renewals(monkeypatch):
    monkeypatch.setattr("preprocessing.bigtable.lease._RENEWALS_PER_LEASE", 3000)


def test_of_loops_that_start_together_one_gets_the_table_until_it_ends(table):
    leases, together = [lease(table, run) for run in "abcd"], threading.Barrier(4)

    def start(own):
        together.wait()
        try:
            stack.enter_context(own.held())
        except InputError as error:
            return str(error)

    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(4) as pool:
        refusals = list(pool.map(start, leases))
    winner = "abcd"[refusals.index(None)]
    assert sum(f"the loop in the folder of {winner} is using" in (x or "") for x in refusals) == 3
    with lease(table, "e").held():
        assert cell(table.open()).value.endswith(b"the folder of e")
    assert cell(table.open()) is None


@pytest.mark.parametrize(
    ("run", "age", "is_free"), [("a", 0, True), ("b", 9, False), ("b", 61, True)]
)
def test_a_dead_loops_lease_goes_to_its_own_run_at_once_and_to_others_later(
    table, run, age, is_free
):
    from preprocessing.bigtable import rows

    queue, then = table.open(), int(time.time() - age) * 10**6
    queue.table.write([("table_state", [rows.set_cell("loop_lease", b"a 123 there", then)])])
    refusal = pytest.raises(InputError, match=r"the loop in there .* try again in \d+ s")
    with contextlib.nullcontext() if is_free else refusal, lease(table, run).held():
        assert cell(queue).value.endswith(f"the folder of {run}".encode())


def test_a_lease_is_renewed_and_outlives_its_tables_contents(table, quick_renewals):
    queue = table.open()
    with lease(table, "a").held() as held:
        first = cell(queue)
        wait_until(lambda: cell(queue).microseconds > first.microseconds)
        drop_rows(queue)
        wait_until(lambda: cell(queue))
        assert (cell(queue).value, held.is_lost) == (first.value, False)


def test_a_run_whose_copy_takes_over_stops_and_leaves_the_watermark(
    table, tmp_path, quick_renewals
):
    config = types.SimpleNamespace(bigtable=BigtableConfig("p", "i", table.name), games_per_shard=4)
    runs = [RunDirectory(tmp_path / name) for name in ("run", "copy")]
    for run in runs:
        run.work_dir.mkdir(parents=True)
        (run.work_dir / "run_id").write_text("same\n")
    queue = table.open()
    with contextlib.ExitStack() as first:
        original = first.enter_context(game_source.opened(runs[0], config, {}, lambda: False))
        with game_source.opened(runs[1], config, {}, lambda: False) as copy:
            with pytest.raises(MinigoError, match=f"{runs[1].root} on .* has taken over table"):
                wait_until(lambda: original.expect(5))
            copy.expect(77)
            first.close()
            assert (queue.read_wait_cell(), cell(queue) is None) == (77, False)
    assert (queue.read_wait_cell(), cell(queue)) == (0, None)
