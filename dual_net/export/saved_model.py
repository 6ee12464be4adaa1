"""A model as a TensorFlow SavedModel whose weights are constants, with batch norm folded in."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from dual_net import custom_trunk, network
from dual_net.config import TrunkFunction
from dual_net.export import check
from minigo.architecture import folded_weights
from minigo.evaluator import Prediction, RawOutputs
from minigo.model_file import Model
from preprocessing import remote


def serving_function(
    model: Model, batch_size: int | None = None, trunk: TrunkFunction | None = None
) -> Any:
    """A tf.function that maps `planes` and `komi` to `policy` and the fields of `Prediction`."""
    custom_trunk.require_fit(model, trunk)
    size = model.config.board_size
    signature = [
        tf.TensorSpec([batch_size, size, size, model.config.num_planes], tf.uint8, "planes"),
        tf.TensorSpec([batch_size], tf.float32, "komi"),
    ]
    folded = network.build(model.config, folded=True, trunk=trunk)
    network.assign(network.named_variables(folded), folded_weights(model.on_board(size).weights))

    @tf.function(input_signature=signature)
    def forward(planes: Any, komi: Any) -> list[Any]:
        raw = folded({"planes": planes, "komi": komi[:, None]}, training=False)
        return list(RawOutputs(**raw).decode(tf.tanh))

    frozen = convert_variables_to_constants_v2(forward.get_concrete_function())

    @tf.function(input_signature=signature)
    def serve(planes: Any, komi: Any) -> dict[str, Any]:
        answer = Prediction(*frozen(planes, komi))
        return {**answer._asdict(), "policy": tf.nn.softmax(answer.policy_logits)}

    return serve


def write(
    model: Model, folder: Path, batch_size: int | None = None, trunk: TrunkFunction | None = None
) -> None:
    """Its serving signature is the `serving_function`."""
    module = tf.Module()
    module.serve = serve = serving_function(model, batch_size, trunk)
    # Nothing is trained through it, and some layers' own gradients cannot be saved.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures=serve, options=options)


def export(model: Model, target: remote.Location, trunk: TrunkFunction | None = None) -> float:
    """Publishes a checked SavedModel as the folder `target`, and returns its largest error."""
    with tempfile.TemporaryDirectory() as name, tf.device("/cpu:0"):
        write(model, Path(name), trunk=trunk)
        loaded = tf.saved_model.load(name)

        def evaluate(planes: np.ndarray, komi: np.ndarray) -> Prediction:
            inputs = {"planes": tf.constant(planes), "komi": tf.constant(komi)}
            outputs = loaded.signatures["serving_default"](**inputs)
            return Prediction(*(outputs[field].numpy() for field in Prediction._fields))

        error = check.against(model, evaluate, trunk)
        written = [path for path in Path(name).rglob("*") if path.is_file()]
        written.sort(key=lambda path: path.name == "saved_model.pb")  # It goes last.
        for path in written:
            remote.publish(remote.locate(f"{target}/{path.relative_to(name)}"), path.read_bytes())
    return error
