"""The input functions, over every kind of file that they take."""

import gzip
import itertools
import uuid
import zlib

import numpy as np
import pytest
import tensorflow as tf

import preprocessing
from minigo.errors import InputError
from minigo.go.position import Position
from preprocessing import chunks, numpy_input, record_files, schema, shards, tfrecord
from preprocessing.config import AS_RECORDED, InputConfig
from tests.helpers import play_games, replay_sgf, shared


def survey(*names):
    return record_files.survey(list(map(str, names)), pytest.fail)


def through_tf_data(records, *arguments, **options):
    return preprocessing.get_input_tensors(records, *arguments, **options).as_numpy_iterator()


READERS = pytest.mark.parametrize("read", [through_tf_data, numpy_input.get_input_batches])


def write_like_minigo(path, games, layout="nhwc"):
    with tf.io.TFRecordWriter(str(path), "ZLIB") as writer:
        for played in games:
            for planes, policy in zip(played.planes, played.policy, strict=True):
                example = tf.train.Example()
                features = example.features.feature
                planes = planes.transpose(2, 0, 1) if layout == "nchw" else planes
                features["x"].bytes_list.value.append(planes.tobytes())
                features["pi"].bytes_list.value.append(policy.tobytes())
                features["outcome"].float_list.value.append(played.game.winner)
                features["n"].int64_list.value.append(100)
                writer.write(example.SerializeToString())
    return path


@READERS
@pytest.mark.parametrize(("features", "layout"), [("agz", "nhwc"), ("mlperf07", "nchw")])
def test_minigos_records_are_understood_without_flags(tmp_path, read, features, layout):
    games = play_games(3, input_features=features)
    records = survey(write_like_minigo(tmp_path / "a.tfrecord.zz", games, layout))
    assert (records.shape, records.layout) == ((5, features), layout)
    examples = schema.join(read(records, 50, AS_RECORDED))
    sign = np.concatenate([1 - 2 * (played.move_numbers % 2) for played in games])
    winner = np.concatenate([[played.game.winner] * len(played.value) for played in games])
    assert (examples.planes == np.concatenate([played.planes for played in games])).all()
    assert (examples.policy == np.concatenate([played.policy for played in games])).all()
    assert (examples.value == sign * winner).all()
    assert (examples.komi == -7.5 * sign).all()
    assert examples.legal.all()
    weights = [set(getattr(examples, key)) for key in schema.WEIGHT_KEYS]
    assert weights == [{1}, {1}, {0}, {0}]


@pytest.mark.parametrize("name", ["game1", "game2"])
def test_records_that_minigo_wrote_match_their_games(name):
    folder = shared("minigo") / "games"
    root, _, actions = replay_sgf((folder / f"{name}.sgf").read_bytes())
    examples = schema.join(through_tf_data(folder / f"{name}.tfrecord.zz", 64, AS_RECORDED))
    position, winner = Position(9), 1 if root.get("RE").startswith("B") else -1
    for planes, value, action in zip(examples.planes, examples.value, actions, strict=True):
        assert (planes == position.planes("agz")).all()
        assert value == winner * position.to_play
        position.play(action)


def test_minigos_records_mix_with_ours_but_not_with_another_layout(tmp_path):
    games = play_games(2, input_features="agz")
    (tmp_path / "a.zz").write_bytes(shards.dumps(games))
    write_like_minigo(tmp_path / "b.zz", games)
    apart = schema.join(shards.read(tmp_path / name).examples for name in ("a.zz", "b.zz"))
    np.testing.assert_equal(schema.join(through_tf_data(tmp_path, 1000, AS_RECORDED)), apart)
    write_like_minigo(tmp_path / "c.zz", games, "nchw")
    with pytest.raises(InputError, match=r"a\.zz is nhwc, but .*c\.zz is nchw"):
        survey(tmp_path)


@pytest.mark.parametrize(
    ("planes", "actions", "cause"), [(3, 26, "3 planes on 5x5"), (17, 30, "fit no board")]
)
def test_records_of_an_unknown_shape_are_named(tmp_path, planes, actions, cause):
    values = {"x": bytes(25 * planes), "pi": bytes(4 * actions), "outcome": 1.0}
    (tmp_path / "a.zz").write_bytes(tfrecord.dumps([shards.serialise(values)]))
    with pytest.raises(InputError, match=cause):
        survey(tmp_path)


@READERS
def test_compression_is_told_from_the_contents(shard, examples, read):
    plain = zlib.decompress(shard.read_bytes())
    (shard.parent / "plain.tfrecord.zz").write_bytes(plain)
    (shard.parent / "twice.tfrecord.gz").write_bytes(gzip.compress(plain) * 2)
    records = survey(shard.parent)
    assert records.compressions == ["ZLIB", "", "GZIP"]
    streamed = schema.join(read(records, 100, AS_RECORDED))
    np.testing.assert_equal(streamed, schema.join([examples] * 4))


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_cut_file_is_named_and_skipped_whatever_its_compression(shard, examples, pack, capfd):
    (shard.parent / "cut.tfrecord").write_bytes(pack(zlib.decompress(shard.read_bytes()))[:-7])
    streamed = schema.join(through_tf_data([shard.parent], 100))
    assert len(streamed.value) == len(examples.value)
    assert "cut.tfrecord: it" in capfd.readouterr().err


@READERS
def test_every_pass_has_each_example_once_and_a_seed_fixes_the_batches(shard, examples, read):
    def two_passes(seed):
        config = InputConfig(shuffle_buffer_size=100)
        batches = read(survey(shard), len(examples.value), config, repeat=True, seed=seed)
        return list(itertools.islice(batches, 2))

    first, second = two_passes(1)
    assert sorted(first.value) == sorted(second.value) == sorted(examples.value)
    assert examples.value.tolist() != first.value.tolist() != second.value.tolist()
    np.testing.assert_equal(two_passes(1), [first, second])
    assert (two_passes(2)[0].planes != first.planes).any()


@READERS
def test_rotation_uses_all_symmetries(shard, examples, read):
    turned = schema.join(read(survey(shard), 64, InputConfig(shuffle_examples=False), seed=1))
    options = [schema.transform(examples, np.full(len(turned.value), s)) for s in range(8)]
    fits = np.array([(option.policy == turned.policy).all(axis=1) for option in options])
    assert fits.any(axis=0).all()
    assert fits[:, fits.sum(axis=0) == 1].sum(axis=1).min() > len(turned.value) / 20


@READERS
def test_the_filter_keeps_its_share(shard, examples, read):
    kept = schema.join(read(survey(shard), 10, InputConfig(filter_amount=0.3), seed=1))
    assert len(kept.value) / len(examples.value) == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("name", ["get_tpu_input_tensors", "get_ipu_input_tensors"])
def test_device_input_is_endless_and_static(shard, examples, name):
    dataset = getattr(preprocessing, name)(str(shard.parent / "*.zz"), 100)
    assert all(spec.shape.is_fully_defined() for spec in dataset.element_spec)
    streamed = schema.join(dataset.take(30).as_numpy_iterator())
    assert len(streamed.value) == 3000 > len(examples.value)
    as_recorded = (streamed.planes[:100] == examples.planes[:100]).all()
    assert as_recorded == (name == "get_ipu_input_tensors")


def test_urls_are_read_through_gfile(shard, examples):
    """ram:// is TensorFlow's file system in memory; gs:// takes the same route."""
    root = f"ram://{uuid.uuid4().hex}"
    tf.io.gfile.makedirs(f"{root}/hour")
    for name in ("hour/a.tfrecord.zz", "hour/b.tfrecord.zz", "hour/notes.txt"):
        tf.io.gfile.copy(str(shard), f"{root}/{name}")
    for name in (root, f"{root}/hour/*.zz"):
        streamed = schema.join(through_tf_data(name, 100, AS_RECORDED))
        np.testing.assert_equal(streamed, schema.join([examples] * 2))
    with pytest.raises(InputError, match="does not exist"):
        survey(f"{root}/other")
    with pytest.raises(InputError, match=r"cannot read nope://x: .*not implemented"):
        survey("nope://x")


def test_a_chunk_reads_back_as_it_was_written(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_EXAMPLES_PER_FILE", 30)
    chunks.write(schema.rebatch([examples], 7), schema.Shape(5, "tactical"), tmp_path / "chunk")
    streamed = schema.join(through_tf_data(tmp_path / "chunk", 100, AS_RECORDED))
    np.testing.assert_allclose(*(np.concatenate(e, axis=None) for e in (streamed, examples)))
