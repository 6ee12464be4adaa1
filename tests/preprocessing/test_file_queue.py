import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from preprocessing import file_queue, folder_watch
from preprocessing.file_queue import QueueReader, QueueWriter


def drain(reader):
    return list(iter(reader.take, None))


def test_each_shard_is_taken_once_across_restarts_whatever_the_clocks_say(
    tmp_path, games, monkeypatch
):
    rng = np.random.default_rng(0)
    writers = [QueueWriter(tmp_path, file_queue.new_writer_name()) for _ in range(3)]
    reader, written, taken = QueueReader(tmp_path), [], []
    monkeypatch.setattr("time.time_ns", lambda: int(rng.integers(10**18, 2 * 10**18)))
    monkeypatch.setattr(file_queue, "hour_folder", lambda root: root / str(rng.integers(3)))
    for event in rng.choice(["write", "take", "restart"], size=150):
        if event == "write":
            written.append(rng.choice(writers).put(games[:1]))
        elif event == "take":
            taken += filter(None, [reader.take()])
        else:
            reader = QueueReader(tmp_path, json.loads(json.dumps(reader.cursor)))
            assert sorted(reader.taken()) == sorted(taken)
    assert sorted(taken + drain(reader)) == sorted(written)


def test_taken_shards_come_newest_first(tmp_path, games):
    writer, reader = QueueWriter(tmp_path, "abc"), QueueReader(tmp_path)
    paths = [writer.put(games[:1]) for _ in range(4)]
    assert [reader.take() for _ in range(3)] == paths[:3]
    assert list(reader.taken()) == paths[2::-1]


def test_other_peoples_files_count_once_and_unfinished_ones_never(tmp_path, shard):
    reader = QueueReader(shard.parent)
    (shard.parent / ".1234.partial").write_bytes(b"half")
    assert drain(reader) == [shard]
    shutil.copy(shard, shard.with_name("more.tfrecord.zz"))
    assert drain(reader) == [shard.with_name("more.tfrecord.zz")]


def test_a_quiet_folder_is_not_listed_again_until_it_changes(tmp_path, games, monkeypatch):
    monkeypatch.setattr(folder_watch, "_SETTLE_SECONDS", 0)
    writer, reader = QueueWriter(tmp_path, "abc"), QueueReader(tmp_path)
    os.utime(writer.put(games[:1]).parent, (1, 1))
    assert len(drain(reader)) == 1
    with monkeypatch.context() as patch:
        patch.setattr("os.listdir", None)
        assert reader.take() is None
    assert [writer.put(games[:1])] == drain(reader)


def test_pruning_spares_what_is_needed_or_untaken_and_forgets_finished_writers(tmp_path, games):
    first, second = (QueueWriter(tmp_path, name) for name in ("aa", "bb"))
    paths = [writer.put(games[:1]) for writer in (first, second, second, second, second)]
    reader = QueueReader(tmp_path, {"table/5": 9})
    assert [reader.take() for _ in range(4)] == paths[:4]
    reader.prune(paths[3].stat().st_size, needed={paths[1]})
    assert [path.exists() for path in paths] == [False, True, False, True, True]
    assert reader.cursor == {"bb": 3, "table/5": 9}
    later = first.put(games[:1])
    assert drain(reader) == [paths[4], later]


def name_of(sequence, writer="abc", milliseconds=10**12):
    return f"{milliseconds + sequence}-{writer}-{sequence:06d}.tfrecord.zz"


@pytest.mark.parametrize("seed", range(5))
def test_shards_that_come_in_any_order_are_each_taken_once(tmp_path, seed):
    rng, reader, taken = np.random.default_rng(seed), QueueReader(tmp_path), []
    names = [name_of(number) for number in [30, *rng.permutation(29) + 1]]
    (tmp_path / "copies").mkdir()
    for name in names:
        (tmp_path / name).touch()
        taken += [path.name for path in drain(reader)]
        (tmp_path / "copies" / name).touch()
        if rng.random() < 0.3:
            reader = QueueReader(tmp_path, json.loads(json.dumps(reader.cursor)))
    assert (taken, reader.take(), reader.cursor) == (names, None, {"abc": 30})


@pytest.mark.parametrize("is_restarted", [False, True])
def test_older_games_are_pruned_first_after_the_clock_is_set_back(
    tmp_path, monkeypatch, is_restarted
):
    now, gmtime = [1_800_000_000], time.gmtime
    monkeypatch.setattr("time.time_ns", lambda: now[0] * 10**9)
    monkeypatch.setattr("time.gmtime", lambda: gmtime(now[0]))
    writer, reader, paths = QueueWriter(tmp_path, "aa"), QueueReader(tmp_path), []
    for number, seconds in enumerate([1800, 1800, 1800, -7200, 1800, 1800]):
        now[0] += seconds
        if is_restarted and number == 3:
            writer, reader = QueueWriter(tmp_path, "bb"), QueueReader(tmp_path, reader.cursor)
        paths.append(writer.put_encoded(b"."))
        assert drain(reader) == paths[-1:]
    reader = QueueReader(tmp_path, reader.cursor)
    assert list(reader.taken()) == paths[::-1]
    reader.prune(max_bytes=3, needed=())
    assert [path.exists() for path in paths] == [False] * 3 + [True] * 3
    reader.prune(max_bytes=0, needed=())
    assert reader.cursor == {}


def test_a_look_asks_about_few_of_a_thousand_folders_yet_misses_none(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_watch, "_SETTLE_SECONDS", 0)
    for number in range(1000):
        (tmp_path / str(number)).mkdir()
        os.utime(tmp_path / str(number), (1, 1))
    reader, asked, stat = QueueReader(tmp_path), [], Path.stat
    assert [reader.take(), reader.take()] == [None, None]
    monkeypatch.setattr(Path, "stat", lambda path, **_: asked.append(path) or stat(path))
    assert (reader.take(), len(asked) < 20) == (None, True)
    for sequence, looks in ((1, 1000 // 16 + 1), (2, 1)):  # Once it has changed, it is watched.
        (path := tmp_path / "500" / name_of(sequence)).touch()
        assert [found for _ in range(looks) if (found := reader.take())] == [path]


def test_pruning_as_of_an_earlier_cursor_spares_what_was_taken_since(tmp_path):
    writer, reader = QueueWriter(tmp_path, "abc"), QueueReader(tmp_path)
    paths = [writer.put_encoded(b".") for _ in range(3)]
    reader.take()
    earlier = dict(reader.cursor)
    drain(reader)
    reader.prune_before(earlier, max_bytes=0, needed=())
    assert ([path.exists() for path in paths], drain(reader)) == ([False, True, True], [])
