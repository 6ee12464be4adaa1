"""Streams record files through tf.data, in bounded memory."""

from __future__ import annotations

import tensorflow as tf

from minigo import symmetries
from preprocessing import schema
from preprocessing.config import InputConfig
from preprocessing.record_files import RecordFiles
from preprocessing.schema import Examples, Shape

_INTERLEAVED_FILES = 16


def get_input_tensors(
    records: RecordFiles,
    batch_size: int,
    config: InputConfig | None = None,
    *,
    repeat: bool = False,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Batches of `Examples` from surveyed files. Without `repeat` the last one may be short."""
    config = config or InputConfig()
    paths = tf.data.Dataset.from_tensor_slices([str(path) for path in records.paths])
    if config.shuffle_examples:
        paths = paths.shuffle(len(records.paths), seed=seed)
    dataset = paths.interleave(
        lambda path: tf.data.TFRecordDataset(path, compression_type="ZLIB"),
        cycle_length=_INTERLEAVED_FILES if config.shuffle_examples else 1,
    )
    if config.shuffle_examples:
        dataset = dataset.shuffle(config.shuffle_buffer_size, seed=seed)
    if repeat:
        dataset = dataset.repeat()
    # Parsing whole batches is several times as fast as parsing single records.
    dataset = dataset.batch(batch_size, drop_remainder=repeat)
    dataset = dataset.map(lambda batch: _parse(batch, records.shape))
    if config.random_rotation:
        dataset = dataset.map(lambda examples: _random_transform(examples, seed))
    return dataset.prefetch(2)


def _parse(batch: tf.Tensor, shape: Shape) -> Examples:
    types = {
        **dict.fromkeys(schema.ARRAY_KEYS, tf.string),
        **dict.fromkeys(schema.FLOAT_KEYS, tf.float32),
        "to_play": tf.int64,
    }
    columns = tf.io.parse_example(
        batch, {key: tf.io.FixedLenFeature([], dtype) for key, dtype in types.items()}
    )
    for key, dimensions in shape.arrays().items():
        flat = tf.io.decode_raw(columns[key], schema.ARRAY_KEYS[key])
        columns[key] = tf.reshape(flat, [batch.shape[0] or -1, *dimensions])
    floats = {key: tf.cast(column, tf.float32) for key, column in columns.items() if key != "x"}
    return schema.to_examples({**floats, "x": columns["x"]})


def _random_transform(examples: Examples, seed: int | None) -> Examples:
    count = tf.shape(examples.value)
    symmetry = tf.random.uniform(count, maxval=symmetries.NUM_SYMMETRIES, dtype=tf.int32, seed=seed)
    return transform(examples, symmetry)


def transform(examples: Examples, symmetry: tf.Tensor) -> Examples:
    """`schema.transform` for tensors."""
    batch, size, _, num_planes = examples.planes.shape
    actions = tf.gather(symmetries.permutations(size), symmetry)
    points = actions[:, :-1]
    planes = tf.gather(
        tf.reshape(examples.planes, [-1, size * size, num_planes]), points, batch_dims=1
    )
    return examples._replace(
        planes=tf.reshape(planes, [batch or -1, size, size, num_planes]),
        legal=tf.gather(examples.legal, actions, batch_dims=1),
        policy=tf.gather(examples.policy, actions, batch_dims=1),
        ownership=tf.gather(examples.ownership, points, batch_dims=1),
    )
