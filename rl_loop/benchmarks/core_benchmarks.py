"""Speed measurements that compare ways of doing one job, in one process on one core."""

import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dual_net
from dual_net import runtime
from dual_net.config import DeviceConfig, EstimatorConfig, SummaryConfig, TrainingConfig
from dual_net.export import aot
from minigo import extras, model_file
from minigo.architecture import NetworkConfig
from minigo.compiled_library import CompiledLibrary
from minigo.config import SEARCHES, SearchConfig, SelfPlayConfig
from minigo.errors import MinigoError
from minigo.evaluator import Evaluator, Prediction
from minigo.go import board as go
from minigo.go import scoring
from minigo.inference import peak
from minigo.inference.cpu_evaluator import CpuEvaluator, describe_precision, in_precision
from minigo.model_file import Model
from minigo.search.batch import Search
from minigo.selfplay import SelfPlay
from preprocessing import synthetic
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow
from rl_loop import console
from rl_loop.benchmarks import peers
from rl_loop.training import trainers
from rl_loop.workers import quick_write

BATCH_SIZE = 64
_SMALL_BATCH_SIZE = 8  # the GTP engine's
_TURN_SECONDS = 0.1
_FIRST_EVALUATION = """
import sys, numpy
from {module} import {loader} as load
load(sys.argv[1]).evaluate(numpy.zeros({shape}, "uint8"))
"""

Job = Callable[[], int]  # Does a piece of work, and returns how many items that was.


class Row(NamedTuple):
    """One measurement."""

    name: str
    per_second: float
    remark: str
    figures: Mapping[str, float] = {}


def _pin(cores: int = 1) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])


def describe(network: NetworkConfig) -> str:
    """The network's size and the board's, for the heading of a benchmark."""
    size = network.board_size
    return f"{network.trunk_layers}x{network.conv_width}, {size}x{size}"


def rates(jobs: Mapping[str, Job], seconds: float) -> dict[str, float]:
    """Items a second. Jobs take short turns, so a shared machine's moods hit all of them alike."""
    for job in jobs.values():
        job()  # Builds graphs and fills caches.
    items, spent = dict.fromkeys(jobs, 0), dict.fromkeys(jobs, 0.0)
    while spent[name := min(spent, key=spent.__getitem__)] < seconds:
        started = time.perf_counter()
        while time.perf_counter() - started < min(seconds, _TURN_SECONDS):
            items[name] += jobs[name]()
        spent[name] += time.perf_counter() - started
    return {name: items[name] / spent[name] for name in jobs}


def _planes(model: Model) -> np.ndarray:
    size = model.config.board_size
    shape = (BATCH_SIZE, size, size, model.config.num_planes)
    return np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)


def _evaluating(evaluator: Evaluator, planes: np.ndarray) -> Job:
    return lambda: len(evaluator.evaluate(planes).value)


def evaluation_job(evaluator: Evaluator, model: Model) -> Job:
    """Evaluates a batch of random planes that fit the model."""
    return _evaluating(evaluator, _planes(model))


def _peer_jobs(model: Model, planes: np.ndarray) -> dict[str, Job]:
    floats = planes.astype(np.float32)
    runs = {
        "tensorflow": (peers.tensorflow_trunk(model), floats),
        "tensorflow_xla": (peers.tensorflow_trunk(model, xla=True), floats),
    }
    if peers.has_onnxruntime():
        floats = np.ascontiguousarray(floats.transpose(0, 3, 1, 2))
        runs["onnxruntime"] = peers.onnxruntime_trunk(model, floats), floats
        runs["onnxruntime_int8"] = peers.onnxruntime_trunk(model, floats, int8=True), floats
    else:
        console.note(f"To time ONNX Runtime too, run: {extras.install_command('onnx')}")

    def job(trunk: peers.Trunk, inputs: np.ndarray) -> Job:
        return lambda: len(trunk(inputs))

    return {name: job(*run) for name, run in runs.items()}


def _peer_rows(found: Mapping[str, float], ours: str) -> list[Row]:
    onednn = f", oneDNN {'on' if peers.uses_onednn() else 'off'}"
    return [
        Row(
            name,
            rate,
            f"the bare trunk{onednn * (name == 'tensorflow')}; {ours} is {found[ours] / rate:.2f}x",
        )
        for name, rate in found.items()
        if name.startswith(("tensorflow", "onnxruntime"))
    ]


def _with_heads(precision: str) -> str:
    return f"with heads, in {describe_precision(precision)}"


def _start_up(module: str, loader: str, path: Path, planes: np.ndarray) -> dict[str, float]:
    """From starting a new Python to the end of its first evaluation."""
    script = _FIRST_EVALUATION.format(module=module, loader=loader, shape=planes[:1].shape)
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script, str(path)], check=True)
    return {"startup_seconds": time.perf_counter() - started}


def inference(model: Model, seconds: float, precision: str = "auto") -> list[Row]:
    """Network evaluations."""
    _pin()
    planes, evaluator = _planes(model), in_precision(model, precision, console.warn)
    jobs = {
        "cpu_evaluator": _evaluating(evaluator, planes),
        "small_batches": _evaluating(evaluator, planes[:_SMALL_BATCH_SIZE]),
        "float32": _evaluating(CpuEvaluator(model), planes),
        **_peer_jobs(model, planes),
        "peak": peak.burst,
    }
    with tempfile.TemporaryDirectory() as name:
        model_file.save(model, Path(name, "model"))
        start_up = _start_up("minigo", "load_model", Path(name, "model"), planes)
        try:
            library = aot.export(model, Path(name), BATCH_SIZE).library
            jobs["aot_library"] = _evaluating(CompiledLibrary(library), planes)
            aot_start_up = _start_up("minigo.compiled_library", "CompiledLibrary", library, planes)
        except MinigoError as error:
            console.note(f"The compiled library is left out: {error}")
    found = rates(jobs, seconds)
    rate, small = found["cpu_evaluator"], found["small_batches"]
    share = found["float32"] * peak.operations(model.config) / found["peak"]
    remark = (
        f"with heads; {share:.0%} of the core's {found['peak'] / 1e9:.0f} GFLOP/s; starts in "
        f"{start_up['startup_seconds']:.2f} s"
    )
    rows = [
        Row("cpu_evaluator", rate, _with_heads(precision), {"share_of_peak": share, **start_up}),
        Row("small_batches", small, f"the same, {_SMALL_BATCH_SIZE} at a time"),
        Row("float32", found["float32"], remark),
        *_peer_rows(found, "cpu_evaluator"),
    ]
    if "aot_library" in found:
        remark = f"with heads; starts in {aot_start_up['startup_seconds']:.2f} s"
        rows.append(Row("aot_library", found["aot_library"], remark, aot_start_up))
    return rows


class _TrivialEvaluator:
    """An evaluator with ready answers. They vary, so that searches take realistic shapes."""

    def __init__(self, model: Model, rows: int) -> None:
        self.input_features, rng = model.config.input_features, np.random.default_rng(0)
        self._logits = rng.normal(size=(rows, model.config.board_size**2 + 1)).astype(np.float32)
        self._values = rng.uniform(-0.5, 0.5, rows).astype(np.float32)

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        logits, values = self._logits[: len(planes)], self._values[: len(planes)]
        return Prediction(logits, values, values, logits[:, 1:])


def _searching(model: Model, config: SearchConfig, games: int) -> Job:
    """Plays whole games, so that all their stages count. Each move is searched from nothing."""
    size = model.config.board_size
    trees = Search(config, size, games, np.random.default_rng(0))
    boards, readouts = go.new_boards(games, size, 7.5), np.full(games, config.num_readouts)
    evaluators = [_TrivialEvaluator(model, games * config.parallel_readouts) for _ in range(2)]

    def job() -> int:
        evaluators.reverse()
        result = trees.run(boards, evaluators[0], readouts, explore=True)
        if (over := scoring.advance(boards, result.action)).any():
            boards[over] = go.new_boards(1, size, 7.5)
        return games * (1 + config.num_readouts)

    return job


def search(
    model: Model, config: SearchConfig, games: int, seconds: float, precision: str = "auto"
) -> list[Row]:
    """Readouts, the root's included, with their rules and planes."""
    _pin()
    jobs = {x: _searching(model, dataclasses.replace(config, search=x), games) for x in SEARCHES}
    evaluator = in_precision(model, precision, console.warn)
    found = rates({**jobs, "cpu_evaluator": _evaluating(evaluator, _planes(model))}, seconds)
    rows = [Row(name, found[name], "with a trivial evaluator") for name in SEARCHES]
    return [*rows, Row("cpu_evaluator", found["cpu_evaluator"], "the network that they feed")]


def selfplay(
    model: Model,
    config: SearchConfig,
    games: SelfPlayConfig,
    seconds: float,
    precision: str = "auto",
) -> list[Row]:
    """Network evaluations in whole games, and with no search around them."""
    _pin()
    planes, evaluator = _planes(model), in_precision(model, precision, console.warn)
    playing = SelfPlay(games, config, np.random.default_rng(0))
    # Games that all start together would write no records for a while.
    warm_up = _TrivialEvaluator(model, games.parallel_games * config.parallel_readouts)
    for _ in range(3 * games.board_size**2):
        playing.step(warm_up)

    def play() -> int:
        before = playing.evaluations
        quick_write.dumps(playing.step(evaluator))
        return playing.evaluations - before

    jobs = {"selfplay": play, "cpu_evaluator": _evaluating(evaluator, planes)}
    found = rates(jobs | _peer_jobs(model, planes), seconds)
    share = found["selfplay"] / found["cpu_evaluator"]
    return [
        Row(
            "selfplay", found["selfplay"], f"with search and records: {share:.0%} of the evaluator"
        ),
        Row("cpu_evaluator", found["cpu_evaluator"], _with_heads(precision)),
        *_peer_rows(found, "selfplay"),
    ]


def train(model: Model, training: TrainingConfig, seconds: float) -> list[Row]:
    """Examples trained on, in the loop's way and by the bare step, on `train_threads` or one."""
    threads = training.train_threads or 1
    _pin(threads)
    runtime.start(threads)
    import tensorflow as tf

    from dual_net import objective, summaries

    shape, size, rng = Shape.of(model.config), training.train_batch_size, np.random.default_rng(0)
    training = dataclasses.replace(training, train_threads=threads)
    config = EstimatorConfig(model.config, training, device=DeviceConfig(use_gpu=False))
    batch = tf.nest.map_structure(tf.constant, objective.to_keras(synthetic.batch(shape, size, 0)))
    window = ReplayWindow(WindowConfig(), shape)
    window.add(synthetic.batch(shape, WindowConfig.window_scale // 4, 0))

    def bare(kernels: bool = False, xla: bool = False) -> Job:
        device = dataclasses.replace(config.device, train_kernels=kernels)
        learner = dual_net.get_estimator(dataclasses.replace(config, device=device))
        step = tf.function(learner._board.train_step, jit_compile=xla)
        return lambda: size * bool(step(batch))

    estimator = dual_net.get_estimator(config)
    with (
        summaries.watch(estimator, SummaryConfig()) as hooks,
        tempfile.TemporaryDirectory() as name,
    ):
        trainer = trainers.OwnTrainer(estimator, hooks, lambda: False)

        def turn() -> int:
            steps = int(trainer.steps_per_turn)
            trainer.train(lambda count: window.sample(count, rng), steps, lambda: 0.0)
            model_file.save(estimator.model(), Path(name, "weights"))
            return steps * size

        steps = {
            "bare_step": bare(kernels=True),
            "stock_layers": bare(),
            "bare_step_xla": bare(xla=True),
        }
        found = rates({"loop": turn, **steps}, seconds)
    remarks = {
        "loop": f"with sampling, hooks and hand-over: {found['loop'] / found['bare_step']:.0%}",
        "bare_step": "one synthetic batch, over and over",
        "stock_layers": "the same with --notrain_kernels",
        "bare_step_xla": "stock layers under XLA",
    }
    return [Row(name, rate, remarks[name]) for name, rate in found.items()]
