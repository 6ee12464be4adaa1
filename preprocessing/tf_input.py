"""Streams record files through tf.data, in bounded memory."""

from __future__ import annotations

import math
import numbers
import os
import sys
from typing import Any, Sequence, Union

import tensorflow as tf

from minigo import symmetries
from minigo.errors import InputError
from preprocessing import record_files, schema
from preprocessing.config import AS_RECORDED, INTERLEAVED_FILES, InputConfig
from preprocessing.record_files import RecordFiles
from preprocessing.schema import Examples, Shape

# Files, folders or globs, local or gs://; or a survey of them, which saves checking them again.
_Name = Union[str, os.PathLike]
Records = Union[RecordFiles, _Name, Sequence[_Name]]

_BLOCK_RECORDS = 64  # Handing records between threads one by one costs more than parsing them.
_THREADS = min(os.cpu_count() or 1, 16)
_DEVICE_LOOP_PREFETCH = 64  # batches; a loop on the device takes them in bursts


def get_input_tensors(
    records: Records | int,
    batch_size: int | Records,
    config: InputConfig | None = None,
    *,
    repeat: bool = False,
    seed: int | None = None,
    shuffle_examples: bool | None = None,
    shuffle_buffer_size: int | None = None,
    random_rotation: bool | None = None,
    filter_amount: float | None = None,
) -> tf.data.Dataset:
    """Batches of `Examples`. With `repeat` all shapes are static; else the last batch may be short.

    The batch size may also come first, as in Minigo. The last four arguments override those fields
    of `config`. A damaged file among good ones is named on stderr and skipped.
    """
    config = (config or InputConfig()).changed(
        shuffle_examples=shuffle_examples,
        shuffle_buffer_size=shuffle_buffer_size,
        random_rotation=random_rotation,
        filter_amount=filter_amount,
    )
    files, batch_size = _files_and_batch_size(records, batch_size)
    dataset = _serialised(files, config, seed)
    if repeat:
        dataset = dataset.repeat()
    # Parsing whole batches is several times as fast as parsing single records.
    dataset = dataset.batch(batch_size, drop_remainder=repeat)
    seeds = tf.data.Dataset.random(seed).batch(2, drop_remainder=True)

    def prepare(batch: tf.Tensor, batch_seed: tf.Tensor) -> Examples:
        examples = _parse(batch, files.shape, files.layout)
        return _random_transform(examples, batch_seed) if config.random_rotation else examples

    dataset = tf.data.Dataset.zip((dataset, seeds)).map(prepare, num_parallel_calls=_THREADS)
    options = without_autotuning()
    # On a CPU the shared pool has one thread, which the train step keeps busy.
    options.threading.private_threadpool_size = _THREADS
    options.threading.max_intra_op_parallelism = 1
    return dataset.prefetch(2).with_options(options)


def get_tpu_input_tensors(
    records: Records | int,
    batch_size: int | Records,
    config: InputConfig | None = None,
    *,
    repeat: bool = True,
    seed: int | None = None,
    shuffle_examples: bool | None = None,
    shuffle_buffer_size: int | None = None,
    random_rotation: bool | None = None,
    filter_amount: float | None = None,
) -> tf.data.Dataset:
    """Endless batches of static shape, each for one core. The arguments are as above."""
    config = (config or InputConfig()).changed(
        shuffle_examples=shuffle_examples,
        shuffle_buffer_size=shuffle_buffer_size,
        random_rotation=random_rotation,
        filter_amount=filter_amount,
    )
    dataset = get_input_tensors(records, batch_size, config, repeat=repeat, seed=seed)
    return dataset.prefetch(_DEVICE_LOOP_PREFETCH)


def get_ipu_input_tensors(
    records: Records | int,
    batch_size: int | Records,
    config: InputConfig | None = None,
    *,
    repeat: bool = True,
    seed: int | None = None,
    shuffle_examples: bool | None = None,
    shuffle_buffer_size: int | None = None,
    random_rotation: bool | None = None,
    filter_amount: float | None = None,
) -> tf.data.Dataset:
    """Endless batches of static shape, each for one replica; an infeed must never run dry.

    By default nothing is shuffled or turned: chunks come shuffled, and the host is the bottleneck.
    """
    config = (config or AS_RECORDED).changed(
        shuffle_examples=shuffle_examples,
        shuffle_buffer_size=shuffle_buffer_size,
        random_rotation=random_rotation,
        filter_amount=filter_amount,
    )
    return get_tpu_input_tensors(records, batch_size, config, repeat=repeat, seed=seed)


def _files_and_batch_size(first: Any, second: Any) -> tuple[RecordFiles, int]:
    """From the two, in either order."""
    records, size = (second, first) if isinstance(first, numbers.Integral) else (first, second)
    is_size = isinstance(size, numbers.Integral) and int(size) > 0
    if not is_size or isinstance(records, numbers.Integral):
        raise InputError(
            f"give records and a batch size above 0, not {first!r:.40} and {second!r:.40}"
        )
    return _surveyed(records), int(size)


def _surveyed(records: Records) -> RecordFiles:
    if isinstance(records, RecordFiles):
        return records
    names = [records] if isinstance(records, (str, os.PathLike)) else records
    return record_files.survey(list(map(str, names)), lambda line: print(line, file=sys.stderr))


def without_autotuning() -> tf.data.Options:
    """Closing an iterator waits for the autotuner's next round, and the gap between its rounds
    doubles each time. That would stretch each `fit` by up to its own length.
    """
    options = tf.data.Options()
    if hasattr(options, "autotune"):
        options.autotune.enabled = False
    else:  # TensorFlow 2.6
        options.experimental_optimization.autotune = False
    return options


def _serialised(files: RecordFiles, config: InputConfig, seed: int | None) -> tf.data.Dataset:
    """One pass over the records."""
    shuffle = config.shuffle_examples
    paths = tf.data.Dataset.from_tensor_slices((list(map(str, files.paths)), files.compressions))
    if shuffle:
        paths = paths.shuffle(len(files.paths), seed=seed)
    # One lane of files for each thread. A parallel interleave of the files themselves starts
    # dozens of threads on each pass, and their heaps make memory creep.
    lanes = min(_THREADS, len(files.paths)) if shuffle else 1
    at_once = max(1, INTERLEAVED_FILES // lanes) if shuffle else 1

    def read_file(path: tf.Tensor, compression: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(path, compression).batch(_BLOCK_RECORDS)

    def read_lane(*columns: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(columns).interleave(read_file, at_once)

    blocks = paths.batch(math.ceil(len(files.paths) / lanes)).interleave(
        read_lane, cycle_length=lanes, num_parallel_calls=lanes
    )
    if config.filter_amount < 1:

        def thin(block: tf.Tensor) -> tf.Tensor:
            return block[tf.random.uniform(tf.shape(block), seed=seed) < config.filter_amount]

        blocks = blocks.map(thin)
    dataset = blocks.unbatch()
    if shuffle and config.shuffle_buffer_size:
        dataset = dataset.shuffle(config.shuffle_buffer_size, seed=seed)
    return dataset


def _parse(batch: tf.Tensor, shape: Shape, layout: str) -> Examples:
    types = {
        **dict.fromkeys(schema.ARRAY_KEYS, tf.string),
        **dict.fromkeys(schema.FLOAT_KEYS, tf.float32),
        "to_play": tf.int64,
    }
    defaults = schema.defaults(shape)
    columns = tf.io.parse_example(
        batch, {key: tf.io.FixedLenFeature([], types[key], defaults.get(key)) for key in types}
    )
    for key, dimensions in shape.arrays().items():
        flat = tf.io.decode_raw(columns[key], schema.ARRAY_KEYS[key])
        if key == "x" and layout == "nchw":
            flat = tf.transpose(tf.reshape(flat, [-1, *reversed(dimensions)]), [0, 2, 3, 1])
        columns[key] = tf.reshape(flat, [batch.shape[0] or -1, *dimensions])
    planes = columns.pop("x")
    columns["black_to_play"] = planes[:, 0, 0, shape.turn_plane]
    floats = {key: tf.cast(column, tf.float32) for key, column in columns.items()}
    return schema.to_examples({**floats, "x": planes})


def _random_transform(examples: Examples, seed: tf.Tensor) -> Examples:
    # Stateless, so that a seed gives the same batches however the threads race.
    symmetry = tf.random.stateless_uniform(
        tf.shape(examples.value), seed, maxval=symmetries.NUM_SYMMETRIES, dtype=tf.int32
    )
    return transform(examples, symmetry)


def transform(examples: Examples, symmetry: tf.Tensor) -> Examples:
    """`schema.transform` for tensors."""
    _, size, _, num_planes = examples.planes.shape
    rows = tf.range(tf.size(symmetry))[:, None]
    table = tf.gather(symmetries.permutations(size), symmetry)
    # Indices into the flattened batch, which are faster than `batch_dims`.
    actions, points = table + rows * (size * size + 1), table[:, :-1] + rows * size * size

    def turned(values: tf.Tensor, indices: tf.Tensor, *depth: int) -> tf.Tensor:
        gathered = tf.gather(tf.reshape(values, [-1, *depth]), indices)
        return tf.reshape(gathered, [length or -1 for length in values.shape])

    return examples._replace(
        planes=turned(examples.planes, points, num_planes),
        legal=turned(examples.legal, actions),
        policy=turned(examples.policy, actions),
        ownership=turned(examples.ownership, points),
    )
