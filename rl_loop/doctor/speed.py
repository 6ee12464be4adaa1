"""The checks that measure speed: self-play, batch sizes and precisions, and the input pipeline."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any, Dict, Iterator

import numpy as np

from dual_net import runtime
from dual_net.devices import tpu
from dual_net.devices.plan import Plan
from minigo import model_file
from minigo.errors import DeviceMemoryError
from minigo.evaluator import Evaluator
from preprocessing import chunks, record_files, schema
from rl_loop.benchmarks import device_benchmarks, pipeline_benchmarks
from rl_loop.doctor import arithmetic, specimen
from rl_loop.doctor.case import SKIPPED, Finding
from rl_loop.doctor.patient import Patient

_WORTHWHILE = 1.1  # A setting must be this much faster to be recommended.
_MAX_DOUBLINGS = 5
_EMULATED_BATCH_SIZE = 4
_PIPELINE_FILES, _EXAMPLES_IN_A_FILE = 16, 256
_PIPELINE_EXAMPLES = 20_000  # that are timed

Trial = Dict[str, Any]  # precision, batch_size, and per_second or a `fault`


def selfplay(patient: Patient) -> Finding:
    """On a GPU if that is the device. Beside any other, the loop plays on the CPU."""
    if sys.version_info < (3, 11):
        return Finding(
            SKIPPED, "This Python only trains; run `minigo doctor` in the loop's own too"
        )
    from minigo import warmup  # These need Numba.
    from minigo.config import SearchConfig, SelfPlayConfig
    from minigo.selfplay import SelfPlay

    warmup.compile_kernels()
    case, (evaluator, where, precision) = patient.case, _player(patient)
    positions, wanted = specimen.examples(case.network), arithmetic.reference_outputs(patient)
    logits = evaluator.evaluate(positions.planes, positions.komi).policy_logits
    error = float(np.abs(logits - wanted.policy_logits).max() / np.abs(wanted.policy_logits).max())
    if not error <= arithmetic.output_limit(patient, precision):
        return Finding.of(False, f"The policy on {where} DIFFERS from the reference by {error:.1%}")

    config = SelfPlayConfig(case.network.board_size, parallel_games=case.parallel_games)
    games = SelfPlay(config, SearchConfig(), np.random.default_rng(0))

    def play() -> int:
        before = games.evaluations
        games.step(evaluator)
        return games.evaluations - before

    rate = device_benchmarks.rate_of(play, case.timing_seconds)
    detail = f"{rate:,.0f} evaluations a second from one search thread, on {where}"
    return Finding.of(True, detail, per_second=rate)


def _player(patient: Patient) -> tuple[Evaluator, str, str]:
    """The evaluator, where it runs, and its precision."""
    model, plan = model_file.load(patient.model_path), patient.plan
    if plan.device == "gpu":
        from dual_net.compiled_evaluator import Accelerator

        where = str(dataclasses.replace(plan, replicas=1))
        return Accelerator(plan)(model), where, plan.precision
    from minigo.inference import cpu_evaluator
    from rl_loop.evaluation.evaluators import on_cpu

    evaluator = cpu_evaluator.in_precision(model, on_cpu(patient.device.precision))
    precision = evaluator.precision_on(model.config.board_size)
    return evaluator, f"the CPU kernel in {precision}", precision


def sweep(patient: Patient) -> Finding:
    """Tries each precision at the given batch, and then doubles the batch while that pays."""
    trials: list[Trial] = []
    for trial in _trials(patient, trials):
        trials.append(trial)
        if "per_second" in trial:
            patient.tell_so_far(_swept(patient, trials))
    return _swept(patient, trials)


def _trials(patient: Patient, earlier: list[Trial]) -> Iterator[Trial]:
    """`earlier` holds all that this has yielded."""
    plan, (own, *others) = _timed_plan(patient), _precisions(patient)
    size = plan.batch_size
    yield _trial(patient, own, size)
    while "fault" in earlier[-1] and size > 1:
        size //= 2
        yield _trial(patient, own, size)
    if "fault" in earlier[-1]:
        return
    for precision in others:
        yield _trial_of_other_precision(patient, precision, size)
    doublings = 1 if plan.emulated else _MAX_DOUBLINGS
    for _ in range(doublings if size == plan.batch_size else 0):
        best = _best(earlier)
        assert best
        yield _trial(patient, best["precision"], 2 * best["batch_size"])
        if _best(earlier) is best:
            return


def _timed_plan(patient: Patient) -> Plan:
    """Emulated speeds mean nothing, so there the sweep is kept as short as it can be."""
    plan = device_benchmarks.for_timing(patient.plan, patient.device)
    if plan.emulated:
        return dataclasses.replace(plan, strategy=None, replicas=1, batch_size=_EMULATED_BATCH_SIZE)
    return plan


def _precisions(patient: Patient) -> list[str]:
    """The plan's own, and unless the user has chosen, the others that the device has."""
    plan, half = patient.plan, "float16" if patient.plan.device in ("gpu", "ipu") else "bfloat16"
    lacks_half = half == "bfloat16" and patient.plan.runs_on_cpu and runtime.is_old_keras()
    others = ["float32"] if lacks_half else ["float32", half]
    is_chosen = patient.device.precision not in ("auto", "int8")
    return list(dict.fromkeys([plan.precision, *(() if is_chosen else others)]))


def _trial(patient: Patient, precision: str, batch_size: int) -> Trial:
    trial = {"precision": precision, "batch_size": batch_size}
    training = dataclasses.replace(patient.case.training, train_batch_size=batch_size)
    plan = dataclasses.replace(_timed_plan(patient), precision=precision)
    try:
        estimator = patient.estimator(training, plan)
        rate = device_benchmarks.bare_step(estimator, patient.case.timing_seconds)
    except DeviceMemoryError:
        return {**trial, "fault": "out of memory"}
    return {**trial, "per_second": rate}


def _trial_of_other_precision(patient: Patient, precision: str, batch_size: int) -> Trial:
    """Nobody has asked for it, so if it does not work that is a remark and not a failure."""
    trial = {"precision": precision, "batch_size": batch_size}
    try:
        error = arithmetic.forward_error(patient, precision)
        if error <= arithmetic.output_limit(patient, precision):
            return _trial(patient, precision, batch_size)
        return {**trial, "fault": f"its outputs are off by {error:.1%}"}
    except Exception as failure:
        return {**trial, "fault": " ".join(f"{type(failure).__name__}: {failure}".split())[:200]}


def _best(trials: list[Trial]) -> Trial | None:
    """The earliest, unless a later one is worth the change. None if none has worked."""
    best = None
    for trial in (trial for trial in trials if "per_second" in trial):
        if best is None or trial["per_second"] > _WORTHWHILE * best["per_second"]:
            best = trial
    return best


def _swept(patient: Patient, trials: list[Trial]) -> Finding:
    best = _best(trials)
    lines = [f"Examples trained a second on {_timed_plan(patient)}, by each replica's batch:"]
    for trial in trials:
        result = trial.get("fault") or f"{trial['per_second']:,.0f}"
        mark = "  <-" if trial is best else ""
        lines.append(f"  {trial['precision']:9}{trial['batch_size']:6}  {result}{mark}")
    if best and (supply := patient.figures.get("pipeline", {}).get("per_second")):
        lines.append(f"The input pipeline is {supply / best['per_second']:,.1f} times as fast.")
        if supply < best["per_second"]:
            lines.append(
                "So it limits `train`: give it more cores, or files that are shuffled already "
                "with --noshuffle_examples --norandom_rotation."
            )
    return Finding.of(best is not None, "\n".join(lines), trials=list(trials), best=best)


def pipeline(patient: Patient) -> Finding:
    """Generated records, read from the local disk as `train` would read FILES."""
    case, plan = patient.case, patient.plan
    if tpu.is_remote(patient.device):
        return Finding(SKIPPED, "A remote TPU reads only gs://; try `train FILES --data_benchmark`")
    shape, folder = schema.Shape.of(case.network), case.folder / "records"
    for number in range(_PIPELINE_FILES):
        examples = specimen.examples(case.network, _EXAMPLES_IN_A_FILE, seed=number)
        chunks.write([examples], shape, folder / str(number))
    records = record_files.survey([str(folder)], print)
    config = case.pipeline.changed(shuffle_buffer_size=_EXAMPLES_IN_A_FILE)
    (timing,) = pipeline_benchmarks.timings(
        input_fn=lambda: plan.input(records, config, repeat=True),
        plan=plan,
        infeed=True,
        epochs=1,
        elements=max(plan.replicas, _PIPELINE_EXAMPLES // plan.batch_size),
    )
    rate = timing.elements_per_second * plan.batch_size
    return Finding.of(True, f"{rate:,.0f} examples a second, from files to {plan}", per_second=rate)
