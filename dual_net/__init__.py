"""The Keras network and the Estimator that trains it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dual_net import runtime
from dual_net.config import EstimatorConfig

if TYPE_CHECKING:
    from dual_net.estimator import Estimator


def get_estimator(config: EstimatorConfig) -> Estimator:
    """Starts TensorFlow, which takes seconds, and builds the Estimator."""
    runtime.start(config.training.train_threads)
    from dual_net.estimator import Estimator

    return Estimator(config)
