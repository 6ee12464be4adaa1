"""The ways into the package. Keras is imported late, since a device must be opened first."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dual_net import devices
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig, TrunkFunction
from minigo import files, model_file
from minigo.architecture import NetworkConfig
from minigo.model_file import Model

if TYPE_CHECKING:
    from dual_net.compiled_evaluator import Accelerator, CompiledEvaluator
    from dual_net.devices.plan import Plan
    from dual_net.estimator import Estimator


def get_estimator(config: EstimatorConfig | None = None, plan: Plan | None = None) -> Estimator:
    """Opens the configured device, unless its `plan` is given, and builds the Estimator."""
    config = config or EstimatorConfig()
    plan = plan or devices.make_plan(config.device, config.training)
    from dual_net.estimator import Estimator

    return Estimator(config, plan)


def get_accelerator(config: DeviceConfig, trunk: TrunkFunction | None = None) -> Accelerator:
    """Opens a device for playing. Called with a model, the result gives its `Evaluator`.

    `trunk` serves those models that have a custom one.
    """
    plan = devices.make_plan(config, TrainingConfig())
    from dual_net.compiled_evaluator import Accelerator

    return Accelerator(plan, trunk)


def load_evaluator(
    path: str | os.PathLike[str],
    trunk: TrunkFunction | None = None,
    device: DeviceConfig | None = None,
) -> CompiledEvaluator:
    """As `minigo.load_model`, but through Keras: for a custom trunk, or to play on a GPU."""
    model = model_file.load(path)
    return get_accelerator(device or DeviceConfig(), trunk)(model)


def untrained(network: NetworkConfig, seed: int | None, trunk: TrunkFunction | None) -> Model:
    """A model with random weights. Only a custom trunk needs Keras, and so an open device."""
    if trunk is None:
        return model_file.untrained(network, seed)
    from dual_net import custom_trunk

    return custom_trunk.untrained(network, trunk, seed)


def dump_graph(estimator: Estimator, folder: Path) -> None:
    """Writes the train step's source, signature and HLO."""
    files.require_writable_folder(folder)
    for name, text in estimator.describe_train_step().items():
        files.publish(folder / f"train_step.{name}", text.encode())
