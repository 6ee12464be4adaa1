"""The quick readers must agree with the plain one, which TensorFlow's reader checks."""

import dataclasses
import zlib

import google_crc32c
import numpy as np
import pytest

from minigo.crc32c import crc32c
from minigo.errors import InputError
from preprocessing import packing, quick_pack, quick_read, shards, tfrecord
from preprocessing.schema import Shape
from tests.helpers import STORED_RUN, play_games

SHAPE = Shape(5, "tactical")


def outcome(function, argument):
    try:
        return function(argument)
    except InputError as error:
        return type(error), str(error)


def assert_same(quick, plain):
    np.testing.assert_equal(quick, plain)
    if isinstance(plain, shards.Shard):
        assert [x.dtype for x in quick.examples] == [x.dtype for x in plain.examples]


def assert_packed_alike(path, shape=SHAPE):
    packed, plain = quick_pack.read(path, shape), packing.of_shard(shards.read(path))
    assert (packed.shape, packed.games) == (plain.shape, plain.games)
    np.testing.assert_array_equal(packed.rows, plain.rows)


@pytest.mark.parametrize(
    "settings", [{}, {"size": 8, "input_features": "agz"}, {"size": 13, "komi": -3}]
)
def test_self_plays_shards_need_no_help_from_the_plain_reader(tmp_path, monkeypatch, settings):
    shards.write_games(play_games(3, **settings), path := tmp_path / "games.tfrecord.zz")
    plain, records = shards.read(path), list(tfrecord.read(path))
    assert_packed_alike(path, plain.shape)
    monkeypatch.setattr(shards, "decode", None)
    assert_same(quick_read.decode(records), plain)


@pytest.mark.parametrize(("piece", "records"), [(7, 1024), (1 << 20, 5)])
def test_pieces_may_end_anywhere(shard, monkeypatch, piece, records):
    monkeypatch.setattr(quick_pack, "_PIECE_BYTES", piece)
    monkeypatch.setattr(quick_pack, "_MAX_RECORDS_IN_A_PIECE", records)
    assert_packed_alike(shard)


def test_policies_round_as_in_numpy(shard, games):
    halves = np.arange(0x2800, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1)])
    policy = np.resize(values, (len(values) // 26 + 1, 26))
    rows = np.zeros(len(policy), int)
    game = dataclasses.replace(
        games[0],
        **{key: getattr(games[0], key)[rows] for key in ("move_numbers", "planes", "value")},
        legal=np.ones(policy.shape, np.uint8),
        policy=policy,
    )
    shard.write_bytes(shards.dumps([game]))
    assert_packed_alike(shard)


def test_stored_shards_are_packed_and_other_files_are_left_to_the_plain_reader(shard, tmp_path):
    for path in STORED_RUN.rglob("*.zz"):
        assert_packed_alike(path)
    assert quick_pack.read(shard, Shape(7, "tactical")) is None
    assert quick_pack.read(tmp_path / "missing", SHAPE) is None
    whole, frames = shard.read_bytes(), zlib.decompress(shard.read_bytes())
    for data in (b"", whole[:-1], whole + b"x", frames, *map(zlib.compress, (b"", frames[:-1]))):
        shard.write_bytes(data)
        assert quick_pack.read(shard, SHAPE) is None


@pytest.mark.parametrize("function", [crc32c, crc32c.py_func], ids=["instruction", "table"])
def test_the_checksum_is_googles(function):
    for size in range(40):
        data = np.random.default_rng(size).bytes(size)
        assert function(np.frombuffer(data, np.uint8)) == google_crc32c.value(data)


def test_any_changed_byte_of_a_file_is_noticed(shard):
    frames = tfrecord.frames(list(tfrecord.read(shard))[:2])
    for at in [*range(16), *range(16, len(frames), 41), len(frames) - 1]:
        shard.write_bytes(zlib.compress(frames[:at] + bytes([frames[at] ^ 1]) + frames[at + 1 :]))
        assert quick_pack.read(shard, SHAPE) is None


def test_records_with_random_damage_are_read_or_refused_alike(shard):
    rng, records, packed = np.random.default_rng(0), list(tfrecord.read(shard))[:3], 0
    for _ in range(1500):
        row = rng.integers(3)
        damaged, at = bytearray(records[row]), rng.integers(len(records[row]))
        damaged[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.bytes(rng.choice([0, 1, 1, 1]))
        changed = [*records[:row], bytes(damaged), *records[row + 1 :]]
        assert_same(outcome(quick_read.decode, changed), outcome(shards.decode, changed))
        shard.write_bytes(tfrecord.dumps(changed))
        if quick_pack.read(shard, SHAPE):
            assert_packed_alike(shard)
            packed += 1
    assert 50 < packed < 1000
