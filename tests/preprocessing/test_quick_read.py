"""The quick reader must agree with the plain one, which TensorFlow's reader checks."""

import zlib

import numpy as np
import pytest

from minigo.errors import InputError
from preprocessing import quick_read, shards, tfrecord
from tests.helpers import STORED_RUN, play_games


def outcome(function, argument):
    try:
        return function(argument)
    except InputError as error:
        return type(error), str(error)


def assert_same(quick, plain):
    np.testing.assert_equal(quick, plain)
    if isinstance(plain, shards.Shard):
        assert [x.dtype for x in quick.examples] == [x.dtype for x in plain.examples]


@pytest.mark.parametrize(
    "settings", [{}, {"size": 9, "input_features": "agz"}, {"size": 13, "komi": -3}]
)
def test_self_plays_shards_need_no_help_from_the_plain_reader(tmp_path, monkeypatch, settings):
    shards.write_games(play_games(2, **settings), path := tmp_path / "games.tfrecord.zz")
    plain, records = shards.read(path), list(tfrecord.read(path))
    monkeypatch.setattr(shards, "read", None)
    monkeypatch.setattr(shards, "decode", None)
    assert_same(quick_read.read(path), plain)
    assert_same(quick_read.decode(records), plain)


def test_stored_shards_and_other_files_are_read_or_refused_alike(shard, tmp_path):
    whole = shard.read_bytes()
    others = [b"", whole[:-1], whole + b"x", zlib.decompress(whole), zlib.compress(b"")]
    for number, data in enumerate(others):
        (tmp_path / f"{number}.zz").write_bytes(data)
    for path in [*STORED_RUN.rglob("*.zz"), *tmp_path.glob("*.zz"), tmp_path / "missing"]:
        assert_same(outcome(quick_read.read, path), outcome(shards.read, path))


def test_any_changed_byte_of_a_file_is_noticed(shard):
    frames = tfrecord.frames(list(tfrecord.read(shard))[:2])
    for at in [*range(16), *range(16, len(frames), 41), len(frames) - 1]:
        shard.write_bytes(zlib.compress(frames[:at] + bytes([frames[at] ^ 1]) + frames[at + 1 :]))
        with pytest.raises(InputError, match=shard.name):
            quick_read.read(shard)


def test_records_with_random_damage_are_read_or_refused_alike(shard):
    rng, records, readable = np.random.default_rng(0), list(tfrecord.read(shard))[:3], 0
    for _ in range(1500):
        row = rng.integers(3)
        damaged, at = bytearray(records[row]), rng.integers(len(records[row]))
        damaged[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.bytes(rng.choice([0, 1, 1, 1]))
        changed = [*records[:row], bytes(damaged), *records[row + 1 :]]
        plain = outcome(shards.decode, changed)
        assert_same(outcome(quick_read.decode, changed), plain)
        readable += isinstance(plain, shards.Shard)
    assert 50 < readable < 1000
