"""Tables that are emptied, trimmed or written out of order while a run reads them."""

import itertools
import json

import numpy as np
import pytest

import preprocessing
from minigo.errors import InputError
from preprocessing import shards, table_cursor
from tests.preprocessing.test_bigtable import all_rows


def ids(games):
    return [played.game_id for played in games]


def stored(reader):
    return json.loads(json.dumps(reader.cursor))


def drop_rows(queue):
    from preprocessing.bigtable import connection

    with connection.admin_client() as client:
        name = f"projects/p/instances/i/tables/{queue.table.name}"
        client.drop_row_range({"name": name, "delete_all_data_from_table": True})


def delete_table(queue):
    queue.table.delete()


def trim_and_count_anew(queue):
    queue.trim(0)
    queue.latest_game_number = 0


def held_back(queue, games, monkeypatch):
    """Takes the games' numbers, and returns their `g_` rows and their `ct_` rows unwritten."""
    held = []
    with monkeypatch.context() as patch:
        patch.setattr(queue.table, "write", held.append)
        queue.put(games)
    return held


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("new_games", [2, 8])  # The run has taken 4.
@pytest.mark.parametrize("empty", [drop_rows, delete_table, trim_and_count_anew])
def test_an_emptied_table_is_named_and_read_anew(table, games, empty, new_games, resumes):
    queue, warnings = table.open(), []
    queue.put(games[:4])
    reader = table.reader(warn=warnings.append)
    assert table.game_ids(reader) == ids(games[:4])
    empty(queue)
    queue.put(games[4 : 4 + new_games])
    if resumes:
        reader = table.reader(stored(reader), warnings.append)
        assert list(reader.taken()) == []
    assert table.game_ids(reader) == ids(games[4 : 4 + new_games])
    assert table.game_ids(table.reader(stored(reader))) == []
    assert [f"table {table.name} was emptied" in line for line in warnings] == [True]


def test_a_reader_makes_a_deleted_table_again_and_drops_what_it_fetched_ahead(table, games):
    queue, warnings = table.open(), []
    queue.put(games)
    reader = table.reader(warn=warnings.append)
    assert len(reader.take().entries) == 4
    queue.table.delete()
    assert (reader.take(), reader.backlog(), len(warnings)) == (None, 0, 1)
    queue.put(games[::-1])
    assert (table.game_ids(reader), len(warnings)) == (ids(games[::-1]), 1)


def test_a_cursor_of_the_first_release_goes_on_or_is_seen_to_be_too_far(table, games):
    table.open().put(games[:6])
    cursor = {f"{table.name}/2": 3, f"{table.name}/5": table_cursor.END}
    assert table.game_ids(table.reader(cursor)) == ids([games[1], *games[4:6]])
    warnings = []
    reader = table.reader({f"{table.name}/8": table_cursor.END}, warnings.append)
    assert (table.game_ids(reader), len(warnings)) == (ids(games[:6]), 1)


def test_a_rollback_to_before_the_table_was_emptied_sets_all_its_games_aside(table, games):
    queue, reader = table.open(), table.reader(warn=lambda message: None)
    queue.put(games[:2])
    table.game_ids(reader)
    then = stored(reader)
    drop_rows(queue)
    queue.put(games[2:8])
    table.game_ids(reader)
    back = table.reader(table_cursor.rewound(then, reader.cursor, later_games=6))
    queue.put(games[8:])
    assert (list(back.taken()), table.game_ids(back)) == ([], ids(games[8:]))


@pytest.mark.parametrize("writes_before", [0, 1])
def test_a_writer_whose_table_is_emptied_takes_new_numbers(
    table, games, monkeypatch, writes_before
):
    queue, calls = table.open(), itertools.count()
    queue.put(games[:4])
    write = queue.table.write

    def emptied_once(rows):
        if next(calls) == writes_before:
            drop_rows(queue)
        write(rows)

    monkeypatch.setattr(queue.table, "write", emptied_once)
    queue.put(games[4:6])
    reader = table.reader()
    assert table.game_ids(reader) == ids(games[4:6])
    queue.put(games[6:])
    assert table.game_ids(reader) == ids(games[6:])
    assert sum(key.startswith("ct_") for key in all_rows(table)) == 8


def test_a_trainer_whose_table_is_emptied_waits_only_for_the_missing_games(table, games):
    queue, seen = table.open(), []
    queue.latest_game_number = 1000
    queue.require_fresh_games(2)

    def progress(latest, wanted):
        seen.append((latest, wanted))
        if latest == 1000:
            drop_rows(queue)
        queue.put(games[:1])

    queue.wait_for_fresh_games(0, progress)
    assert seen == [(1000, 1002), (1, 2)]
    preprocessing.set_fresh_watermark(queue, count_from=1000, window_size=1000)
    assert queue.read_wait_cell() == 2 + 45


def test_the_cursor_covers_the_games_handed_out_and_none_fetched_ahead(table, games):
    table.open().put(games)
    reader = table.reader()
    for taken in (4, 8, 12):
        reader.read(reader.take())
        assert table.game_ids(table.reader(stored(reader))) == ids(games[taken:])
        assert all("/" in key for key in reader.cursor)


@pytest.mark.parametrize("resumes", [False, True])
def test_a_game_whose_count_comes_before_its_moves_is_asked_for_again(
    table, games, monkeypatch, resumes
):
    """Minigo's C++ writer sends all of a game's rows in one unordered batch."""
    monkeypatch.setattr("preprocessing.bigtable.follower._LISTED_AT_ONCE", 2)
    monkeypatch.setattr("preprocessing.bigtable.follower._PAUSE_SHARE", 0.0)
    queue, reader = table.open(), table.reader()
    moves, counts = held_back(queue, games[:2], monkeypatch)
    queue.table.write(counts + moves[1:5])
    queue.put(games[2:5])
    assert table.game_ids(reader) + table.game_ids(reader) == ids(games[2:5])
    assert reader.backlog() == 0
    queue.table.write(moves)
    if resumes:
        reader = table.reader(stored(reader))
    assert table.game_ids(reader) == ids(games[:2])
    assert table.game_ids(reader) == []


def test_a_game_that_never_gets_its_moves_is_asked_for_ever_less_and_given_up(
    table, relay, games, monkeypatch
):
    from preprocessing.bigtable import follower

    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(follower, "time", clock := Clock())
    queue, warnings, asked_at = table.open(), [], []
    reader = table.reader(warn=warnings.append)
    queue.table.write(held_back(queue, games[:1], monkeypatch)[1])
    relay.rows = lambda request, responses, context: asked_at.append(clock.now) or responses
    for clock.now in range(0, 1200, 20):
        assert reader.take() is None
    assert (len(set(asked_at)) < 20, 600 < asked_at[-1] < 800) == (True, True)
    assert [f"{table.name} still lacks records of game 1;" in line for line in warnings] == [True]
    assert table_cursor.TablePlace(table.name, reader.cursor).untaken[-1][0] == 2


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("rows_deleted", [0, 30, 10**6])
def test_a_trim_between_listing_and_fetching_gives_whole_games_and_no_warning(
    table, games, monkeypatch, rows_deleted, resumes
):
    from preprocessing.bigtable import GameQueue

    queue = table.open()
    queue.put(games)
    reader, scan, write = table.reader(), GameQueue.scan, queue.table.write

    def stopping_halfway(rows):
        write(rows[:rows_deleted] if rows[0][0][:2] == b"g_" else rows)
        if rows[0][0][:2] == b"g_":
            raise InterruptedError

    def trimming_first(*arguments):
        monkeypatch.setattr(GameQueue, "scan", scan)
        with pytest.raises(InterruptedError):
            queue.trim(3)
        return scan(*arguments)

    monkeypatch.setattr(queue.table, "write", stopping_halfway)
    monkeypatch.setattr(GameQueue, "scan", trimming_first)
    if resumes:
        reader.skip_all()
    parts = [reader.read(x) for x in (reader.taken() if resumes else iter(reader.take, None))]
    lengths = np.array([len(played.value) for played in games])
    first = min(9, np.sum(lengths.cumsum() - lengths < rows_deleted))
    assert sorted(x.game_id for part in parts for x in part.games) == sorted(ids(games[first:]))
    assert sum(len(part.examples.value) for part in parts) == lengths[first:].sum()
    assert (reader.take(), reader.backlog()) == (None, 0)


def test_a_trim_that_overtakes_a_writer_costs_its_games_and_no_warning(table, games, monkeypatch):
    monkeypatch.setattr("preprocessing.bigtable.follower._LATE_SECONDS", -1.0)
    queue, reader = table.open(), table.reader()
    moves, counts = held_back(queue, games[:2], monkeypatch)
    queue.table.write(moves[:5])
    queue.trim(0)
    queue.table.write(moves[5:] + counts)
    queue.put(games[2:4])
    assert table.game_ids(reader) == ids(games[1:4])


@pytest.mark.parametrize("keep", [3, 0])
def test_a_trim_during_a_draw_leaves_the_other_games(table, games, monkeypatch, tmp_path, keep):
    from preprocessing.bigtable import sampling

    queue = table.open()
    queue.put(games)
    scan = queue.scan

    def trimming_first(keys):
        queue.trim(keep)
        return scan(keys)

    monkeypatch.setattr(queue, "scan", trimming_first)
    if keep:
        sampling.write_chunk((queue, table.open("-nr")), 100, 10_000, tmp_path)
        (chunk,) = map(shards.read, tmp_path.iterdir())
        assert sorted(game.game_id for game in chunk.games) == sorted(ids(games[-3:]))
        assert len(chunk.examples.value) == sum(len(played.value) for played in games[-3:])
    else:
        with pytest.raises(InputError, match="holds no games"):
            sampling.write_chunk((queue, table.open("-nr")), 100, 10_000, tmp_path)


def test_ranges_are_subtracted_as_sets_are():
    def numbers(ranges):
        return {number for start, end in ranges for number in range(start, end)}

    rng = np.random.default_rng(0)
    for _ in range(300):
        ranges = table_cursor.runs(np.flatnonzero(rng.random(30) < 0.7).tolist())
        holes = sorted((int(x), int(x + rng.integers(1, 9))) for x in rng.integers(30, size=4))
        expected = table_cursor.runs(numbers(ranges) - numbers(holes))
        assert table_cursor.without(ranges, holes) == expected
