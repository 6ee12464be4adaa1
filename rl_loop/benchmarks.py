"""Speed measurements that compare ways of doing one job, in one process on one core."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dual_net import runtime
from minigo.architecture import folded_weights
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.model_file import Model
from minigo.selfplay import SelfPlay
from preprocessing import shards

BATCH_SIZE = 64
_TURN_SECONDS = 0.1

Job = Callable[[], int]  # Does a piece of work, and returns how many items that was.


class InferenceRates(NamedTuple):
    """Network evaluations a second."""

    cpu_evaluator: float
    tensorflow: float
    selfplay: float


def inference(
    model: Model, search: SearchConfig, selfplay: SelfPlayConfig, seconds: float
) -> InferenceRates:
    """Pins this process to one core, and times each row for about `seconds`."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rng, config = np.random.default_rng(0), model.config
    shape = (BATCH_SIZE, config.board_size, config.board_size, config.num_planes)
    planes = rng.integers(2, size=shape, dtype=np.uint8)
    evaluator = CpuEvaluator(model)
    trunk, floats = tensorflow_trunk(model), planes.astype(np.float32)
    games = SelfPlay(selfplay, search, rng)

    def play() -> int:
        before = games.evaluations
        shards.dumps(games.step(evaluator))
        return games.evaluations - before

    jobs = [lambda: len(evaluator.evaluate(planes).value), lambda: len(trunk(floats)), play]
    return InferenceRates(*_rates(jobs, seconds))


def uses_onednn() -> bool:
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"


def tensorflow_trunk(model: Model) -> Callable[[np.ndarray], np.ndarray]:
    """The convolutions alone, as one graph with constant weights and batch norm folded in."""
    runtime.start(threads=1)
    import tensorflow as tf

    weights = folded_weights(model.weights)

    def convolve(x: tf.Tensor, layer: str) -> tf.Tensor:
        x = tf.nn.conv2d(x, weights[f"{layer}/kernel"], 1, "SAME")
        return tf.nn.bias_add(x, weights[f"{layer}/bias"])

    @tf.function
    def trunk(planes: tf.Tensor) -> tf.Tensor:
        layers = model.config.block_layers
        x = tf.nn.relu(convolve(planes, "stem"))
        for first, second in zip(layers[::2], layers[1::2], strict=True):
            x = tf.nn.relu(x + convolve(tf.nn.relu(convolve(x, first)), second))
        return x

    return trunk


def _rates(jobs: list[Job], seconds: float) -> list[float]:
    """Items a second. Jobs take short turns, so a shared machine's moods hit all of them alike."""
    for job in jobs:
        job()  # Builds graphs and fills caches.
    items, spent = np.zeros(len(jobs)), np.zeros(len(jobs))
    while spent.min() < seconds:
        index = spent.argmin()
        started = time.perf_counter()
        while time.perf_counter() - started < min(seconds, _TURN_SECONDS):
            items[index] += jobs[index]()
        spent[index] += time.perf_counter() - started
    return (items / spent).tolist()
