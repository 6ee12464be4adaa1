"""Places in game queues, and a table's copy of a game, as of version 0.2.0. They never change."""

import json
from pathlib import Path

from preprocessing import shards, table_cursor, tfrecord
from preprocessing.bigtable import copies
from preprocessing.file_queue import QueueReader

FOLDER = Path(__file__).with_name("queues")
CURSORS = json.loads((FOLDER / "cursors.json").read_text())
NOW = 1798271197000  # in milliseconds, when the cursor's first shard was written


def test_a_place_in_files_keeps_its_gap_and_its_late_writer(tmp_path):
    on_time = [f"{NOW + number}-aa-{number:06d}.tfrecord.zz" for number in range(1, 6)]
    late = f"{NOW - 7_200_000 + 10}-bb-000002.tfrecord.zz"
    for name in [*on_time, late]:
        (tmp_path / name).touch()
    reader = QueueReader(tmp_path, CURSORS["files"])
    taken = [path.name for path in iter(reader.take, None)]
    assert taken == [on_time[1], on_time[2], on_time[4], late]


def test_a_place_in_a_table_keeps_its_gap_and_knows_its_table():
    place = table_cursor.TablePlace("games", dict(CURSORS["table"]))
    assert place.untaken == [(4, 6), (8, table_cursor.END)]
    assert place.fits(identity=7391, latest=9)
    assert not place.fits(identity=7392, latest=9)


def test_a_copy_holds_the_records_of_its_game():
    (source,) = FOLDER.with_name("version_1").glob("run/data/holdout/*/*.zz")
    game_id = shards.read(source).games[0].game_id
    records = [record for record in tfrecord.read(source) if game_id.encode() in record]
    assert records
    assert copies.records_in((FOLDER / "copy_cell.bin").read_bytes(), game_id) == records
