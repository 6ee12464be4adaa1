"""The tables of games, against Google's emulator."""

import dataclasses
import os

import numpy as np
import pytest

import preprocessing
from minigo.errors import InputError, MinigoError
from preprocessing import record_files, schema, shards, tfrecord
from tests.helpers import play_games
from tests.preprocessing.test_input import write_like_minigo


def all_rows(table):
    """Through the client library alone. A column's newest cell comes first."""
    from google.cloud.bigtable.data import BigtableDataClient, ReadRowsQuery

    with pytest.warns(RuntimeWarning, match="emulator"):
        client = BigtableDataClient(project="p")
    with client:
        rows = client.get_table("i", table.name).read_rows(ReadRowsQuery())
    return {
        row.row_key.decode(): {f"{c.family}:{c.qualifier.decode()}": c.value for c in row[::-1]}
        for row in rows
    }


def stray(queue, key, **cells):
    from google.cloud.bigtable.data import SetCell

    changes = [SetCell(*name.split("__"), value) for name, value in cells.items()]
    queue.table.write([(key, changes)])


def test_rows_have_minigos_layout(table, games):
    queue = table.open()
    queue.latest_game_number = 41
    queue.put(games[:1])
    queue.require_fresh_games(8)
    records, rows = list(shards.encode_game(games[0])), all_rows(table)
    count = str(len(records)).encode()
    assert rows.pop("table_state") == {
        "metadata:game_counter": (42).to_bytes(8, "big"),
        "metadata:wait_for_game_number": (50).to_bytes(8, "big"),
    }
    assert rows.pop(f"ct_0000000042_{len(records)}")["metadata:move_count"] == count
    assert list(rows) == [f"g_0000000042_m_{move:03d}" for move in range(len(records))]
    assert [row["tfexample:example"] for row in rows.values()] == records
    assert rows["g_0000000042_m_000"]["metadata:move_count"] == count
    assert rows["g_0000000042_m_010"]["metadata:move"] == b"10"


def test_a_table_that_minigo_filled_opens_and_can_be_continued(table, tmp_path):
    from preprocessing.bigtable import sampling

    games, queue = play_games(3, input_features="agz"), table.open()
    for number in (0, 1):  # Its importer starts at 0.
        records = list(tfrecord.read(write_like_minigo(tmp_path / "f", [games[number]])))
        for move, record in enumerate(records):
            stray(queue, f"g_{number:010d}_m_{move:03d}", tfexample__example=record)
        stray(queue, f"ct_{number:010d}_{len(records)}", metadata__move_count=str(len(records)))
    stray(queue, "table_state", metadata__game_counter=2, metadata__wait_for_game_number=b"")
    assert (queue.latest_game_number, queue.read_wait_cell()) == (2, None)
    queue.put(games[2:])
    assert table.game_ids() == ["0", "1", games[2].game_id]
    (tmp_path / "chunk").mkdir()
    sampling.write_chunk((queue, table.open("-nr")), 100, 10_000, tmp_path / "chunk")
    chunk = record_files.survey([str(tmp_path / "chunk")], pytest.fail)
    assert chunk.examples == sum(len(played.value) for played in games)


def test_a_game_shows_only_once_it_is_whole_however_late_that_is(table, games, monkeypatch):
    slow, other, reader = table.open(), table.open(), table.reader()
    write, held = slow.table.write, []
    with monkeypatch.context() as patch:
        patch.setattr(slow.table, "write", held.append)
        slow.put(games[:2])
    moves, counts = held
    write(moves)
    other.put(games[2:4])
    assert table.game_ids(reader) == [played.game_id for played in games[2:4]]
    assert reader.backlog() == 0
    write(counts[1:])
    write(moves + counts[1:])  # A retry.
    reader = table.reader(reader.cursor)
    assert table.game_ids(reader) == [games[1].game_id]
    assert table.game_ids(reader) == []


def test_a_damaged_game_is_named_and_skipped(table, games):
    queue, warnings = table.open(), []
    queue.put(games[:3])
    stray(queue, "g_0000000002_m_003", tfexample__example=b"\xff\xff")
    assert len(table.game_ids()) == 3  # It is read from its copy.
    stray(queue, "g_0000000002_m_000", metadata__copy=b"\xff\xff")
    assert len(table.game_ids(table.reader(warn=warnings.append))) == 2
    assert f"game 2 of {table.name}" in warnings[0]


def test_a_game_is_read_from_its_rows_if_its_copy_is_missing_or_anothers(table, games):
    from preprocessing.bigtable import rows

    queue = table.open()
    queue.put([games[0], games[1], dataclasses.replace(games[0], game_id="as long")])
    copy = all_rows(table)["g_0000000001_m_000"]["metadata:copy"]
    queue.table.write([("g_0000000002_m_000", [rows.delete_cell("copy")])])
    stray(queue, "g_0000000003_m_000", metadata__copy=copy)
    assert table.game_ids() == [games[0].game_id, games[1].game_id, "as long"]


@pytest.mark.parametrize(
    ("count_from", "window", "wait"), [(900, 1000, 1000 + 90), (1000, 1000, 1045), (900, 800, 1000)]
)
def test_the_watermark_follows_minigos_rule(table, count_from, window, wait):
    queue = table.open()
    assert (queue.latest_game_number, queue.read_wait_cell()) == (0, None)
    queue.latest_game_number = 1000
    preprocessing.set_fresh_watermark(queue, count_from, window, minimum_fresh=100)
    assert queue.read_wait_cell() == wait


def test_waiting_ends_when_the_counter_reaches_the_wait_cell(table, games):
    queue, seen = table.open(), []
    queue.wait_for_fresh_games()
    queue.require_fresh_games(2)
    queue.wait_for_fresh_games(0, lambda *state: seen.append(state) or queue.put(games[:1]))
    assert seen == [(0, 2), (1, 2)]


@pytest.mark.parametrize(("main", "no_resign", "share"), [(5, 5, 0.9), (5, 0, 1), (0, 5, 0)])
def test_training_gets_minigos_mix_of_the_last_games(table, games, main, no_resign, share):
    queues = table.open(), table.open("-nr")
    for queue, times, komi in zip(queues, (main, no_resign), (1, 2), strict=True):
        for old in [True] * bool(times) + [False] * times:
            marked = [dataclasses.replace(g.game, komi=99 if old else komi) for g in games]
            queue.put([dataclasses.replace(g, game=m) for g, m in zip(games, marked, strict=True)])
    dataset = preprocessing.get_tpu_bt_input_tensors(*queues, 100, number_of_games=60, moves=1000)
    komi = np.abs(schema.join(dataset.take(8).as_numpy_iterator()).komi)
    assert set(komi) <= {1, 2}
    assert np.mean(komi == 1) == pytest.approx(share, abs=0.05)


def test_import_export_and_trim(commands, table, shard, games, tmp_path):
    positions = sum(len(played.value) for played in games)
    moved = commands.json("bigtable", "import", shard, *table.flags)
    assert moved == {"games": 12, "positions": positions, "skipped": 0}
    assert commands.json("bigtable", "import", shard, *table.flags)["skipped"] == 12
    assert commands.json("bigtable", "status", *table.flags)["latest_game_number"] == 12

    export = ("bigtable", "export", *table.flags, f"--output_dir={tmp_path / 'out'}")
    assert commands.json(*export, "--window_size=5")["games"] == 5
    (exported,) = (tmp_path / "out").iterdir()
    assert exported.read_bytes() == shards.dumps(games[7:])

    assert "needs --keep_games" in commands.refusal("bigtable", "trim", *table.flags)
    assert commands.json("bigtable", "trim", *table.flags, "--keep_games=2") == {"deleted": 10}
    assert table.game_ids() == [played.game_id for played in games[10:]]
    assert len(all_rows(table)) == 3 + sum(len(played.value) for played in games[10:])

    other = write_like_minigo(tmp_path / "a.zz", play_games(1, input_features="agz"))
    assert "with tactical planes" in commands.refusal("bigtable", "import", other, *table.flags)


def test_an_outage_is_sat_out_up_to_the_patience(table, proxy, games):
    from preprocessing.bigtable import GameQueue, Patience

    warnings = []

    def warn(message):
        """The pauses are random, so an outage of a fixed length could end before the warning."""
        warnings.append(message)
        proxy.mend()

    queue = GameQueue("p", "i", table.name, Patience(60, warn))
    proxy.cut()
    queue.put(games[:2])
    assert "is away" in warnings[0]
    proxy.cut()
    queue.table.patience = Patience(0.2)
    with pytest.raises(MinigoError, match=f"cannot reach .*{table.name}"):
        queue.put(games[2:])
    with pytest.raises(InputError, match="cannot reach"):
        GameQueue("p", "i", table.name, Patience(0.2))
    os.environ["BIGTABLE_EMULATOR_HOST"] = table.address
    assert len(table.game_ids()) == 2


def test_games_that_test_resignation_go_to_the_nr_table(commands, table, model):
    flags = ("--num_games=24", "--workers=1", "--resign_threshold=-0.1", "--resign_disable_pct=0.4")
    result = commands.json("selfplay", f"--load_file={model}", *flags, "--seed=1", *table.flags)
    main, played_out = table.open(), table.open("-nr")
    assert 0 < played_out.latest_game_number == result["played_out"] == 24 - main.latest_game_number

    def bleakest(queue):
        cells = (cell for row in queue.table.read([("g_", "h")]) for cell in row)
        return [float(cell.value) for cell in cells if cell.qualifier == b"bleakest_q"]

    assert (len(bleakest(played_out)), bleakest(main)) == (result["played_out"], [])
    assert sum(value < -0.1 for value in bleakest(played_out)) == result["false_resignations"]
