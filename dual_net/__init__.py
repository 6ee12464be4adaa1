"""The Keras network, the Estimator that trains it, and the devices that it runs on.

The names in `__all__` are the Python API, which docs/python.md describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigo import _api

__all__ = [
    "DeviceConfig",
    "Estimator",
    "EstimatorConfig",
    "TrainingConfig",
    "dump_graph",
    "get_accelerator",
    "get_estimator",
    "load_evaluator",
]

if TYPE_CHECKING:
    from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
    from dual_net.entry_points import dump_graph, get_accelerator, get_estimator, load_evaluator
    from dual_net.estimator import Estimator
else:
    __getattr__, __dir__ = _api.on_first_use(
        __name__,
        {
            "dual_net.config": ["DeviceConfig", "EstimatorConfig", "TrainingConfig"],
            "dual_net.entry_points": [
                "dump_graph",
                "get_accelerator",
                "get_estimator",
                "load_evaluator",
            ],
            "dual_net.estimator": ["Estimator"],
        },
    )
