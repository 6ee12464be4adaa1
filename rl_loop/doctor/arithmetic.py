"""The checks of whether a device computes what the CPU does."""

from __future__ import annotations

import json
import math
from typing import Mapping

import numpy as np
import safetensors.numpy

from dual_net import backends
from dual_net.devices import gpu
from minigo import files, model_file
from minigo.evaluator import Prediction
from rl_loop.doctor import specimen
from rl_loop.doctor.case import Finding
from rl_loop.doctor.patient import Patient

# The first of each pair is for float32 on a CPU, where rounding has given a quarter as much at
# most. The second is for 16 bits and for accelerators, which nobody has measured.
_OUTPUT_LIMITS = (0.01, 0.1)
_UPDATE_LIMITS = (0.05, 0.2)

Tensors = Mapping[str, np.ndarray]


def make_reference(patient: Patient) -> Finding:
    """Stores the answers of the CPU, with no graph, compiler or oneDNN."""
    network, folder = patient.case.network, patient.case.folder
    model_file.save(specimen.model(network), patient.model_path)
    estimator = patient.estimator(specimen.WITHOUT_TRAINING, patient.for_comparing())
    positions = specimen.examples(network)
    prediction = estimator.predict(positions.planes, positions.komi)
    losses = estimator.evaluate(lambda: [specimen.answered(network, prediction)])
    files.publish(folder / "losses.json", json.dumps(losses).encode())
    answers = {name: patient.trained(name).latest_weights() for name in specimen.OPTIMISERS}
    for name, tensors in {**answers, "outputs": prediction._asdict()}.items():
        contiguous = {key: np.ascontiguousarray(tensor) for key, tensor in tensors.items()}
        files.publish(folder / f"{name}.safetensors", safetensors.numpy.save(contiguous))
    return Finding.of(True, f"{network}, run eagerly in float32")


def _reference(patient: Patient, name: str) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(patient.case.folder / f"{name}.safetensors")


def reference_outputs(patient: Patient) -> Prediction:
    return Prediction(**_reference(patient, "outputs"))


def output_limit(patient: Patient, precision: str) -> float:
    return _OUTPUT_LIMITS[not (patient.plan.runs_on_cpu and precision == "float32")]


def device(patient: Patient) -> Finding:
    plan, wanted = patient.plan, patient.device
    compiler = f"--xla={plan.xla}, " if plan.device in ("cpu", "gpu") else ""
    if plan.trains_through_kernels(patient.case.network):
        compiler = "the training kernels, "
    lines = [
        f"{plan}, on {plan.backend}: {plan.precision}, {compiler}"
        f"{plan.steps_per_execution} step(s) in a call",
        ", ".join(backends.get(plan.backend).describe_devices()),
    ]
    if plan.device == "cpu" and gpu.is_wanted(wanted):
        lines.append(f"There is a GPU driver, but no GPU is seen; {gpu.install_hint(wanted)}.")
    return Finding.of(
        True, "\n".join(lines), device=plan.name, emulated=plan.emulated, replicas=plan.replicas
    )


def forward_error(patient: Patient, precision: str) -> float:
    """How far the replicas' outputs are from the CPU's, for the worst of the four heads.

    Only losses come back from all replicas. With the CPU's outputs as the targets, logits that are
    off by e raise a cross-entropy by about e^2 / 2, and the score's error is given as it is.
    """
    wanted = reference_outputs(patient)
    batches = [specimen.answered(patient.case.network, wanted)] * patient.plan.replicas
    estimator = patient.estimator(specimen.WITHOUT_TRAINING, patient.for_comparing(precision))
    with patient.full_float32():
        losses = estimator.evaluate(lambda: batches)
    least = json.loads((patient.case.folder / "losses.json").read_text())
    heads = ("policy_loss", "value_loss", "ownership_loss")
    errors = [math.sqrt(2 * abs(losses[name] - least[name])) for name in heads]
    errors.append(losses["score_error"] / max(1.0, float(np.abs(wanted.score).max())))
    return float(np.max(errors))  # Unlike `max`, this keeps a NaN.


def forward(patient: Patient) -> Finding:
    precisions = dict.fromkeys(["float32", patient.plan.precision])
    errors = {precision: forward_error(patient, precision) for precision in precisions}
    limits = {precision: output_limit(patient, precision) for precision in precisions}
    return _compared("outputs", patient, errors, limits)


def training(patient: Patient) -> Finding:
    start = model_file.load(patient.model_path).weights
    errors = {
        name: _update_error(
            start, patient.trained(name).latest_weights(), _reference(patient, name)
        )
        for name in specimen.OPTIMISERS
    }
    limits = dict.fromkeys(errors, _UPDATE_LIMITS[not patient.plan.runs_on_cpu])
    return _compared(f"updates after {specimen.STEPS} steps", patient, errors, limits)


def _update_error(start: Tensors, found: Tensors, wanted: Tensors) -> float:
    """The error in the change of the worst kernel, as a share of that change."""
    changes = {name: np.linalg.norm(wanted[name] - start[name]) for name in start}
    kernels = [name for name in start if name.endswith("/kernel") and changes[name]]
    return float(np.max([np.linalg.norm(found[x] - wanted[x]) / changes[x] for x in kernels]))


def _compared(
    what: str, patient: Patient, errors: dict[str, float], limits: dict[str, float]
) -> Finding:
    is_sound = all(errors[name] <= limits[name] for name in errors)
    verdict = "agree with" if is_sound else "DIFFER from"
    figures = ", ".join(f"{x} {errors[x]:.2%} (limit {limits[x]:.0%})" for x in errors)
    detail = f"The {what} of {patient.plan} {verdict} the reference. Errors: {figures}"
    return Finding.of(is_sound, detail, **{x: as_json(error) for x, error in errors.items()})


def as_json(figure: float) -> float | None:
    """JSON has no NaN."""
    return figure if math.isfinite(figure) else None


def saving(patient: Patient) -> Finding:
    """Exporting also compares the CPU kernel with the network, where that kernel can run."""
    first = patient.trained("Muon")
    first.save_checkpoint()
    second = patient.estimator(first.config.training, first.plan, work_dir="Muon")
    second.export(patient.case.folder / "exported.safetensors")
    exported, before = model_file.load(patient.case.folder / "exported.safetensors"), first.state()
    wanted = {**before.model.weights, **before.tensors}
    found = {**exported.weights, **second.state().tensors}
    lost = [name for name in wanted if not np.array_equal(wanted[name], found[name])]
    if lost or exported.step != specimen.STEPS:
        return Finding.of(False, f"It came back at step {exported.step}, and changed in: {lost}")
    return Finding.of(True, "A checkpoint came back exactly, and the model was exported from it")
