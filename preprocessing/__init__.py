"""Training data: the record format, game queues, the replay window and tf.data input.

The names in `__all__` are the Python API, which docs/python.md describes. Those that give datasets
need TensorFlow, and those for Bigtable need its extra.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigo import _api

__all__ = [
    "Examples",
    "GameQueue",
    "InputConfig",
    "get_input_tensors",
    "get_ipu_input_tensors",
    "get_tpu_bt_input_tensors",
    "get_tpu_input_tensors",
    "set_fresh_watermark",
    "write_games",
]

if TYPE_CHECKING:
    from preprocessing.bigtable import GameQueue, get_tpu_bt_input_tensors, set_fresh_watermark
    from preprocessing.config import InputConfig
    from preprocessing.schema import Examples
    from preprocessing.shards import write_games
    from preprocessing.tf_input import (
        get_input_tensors,
        get_ipu_input_tensors,
        get_tpu_input_tensors,
    )
else:
    __getattr__, __dir__ = _api.on_first_use(
        __name__,
        {
            "preprocessing.bigtable": [
                "GameQueue",
                "get_tpu_bt_input_tensors",
                "set_fresh_watermark",
            ],
            "preprocessing.config": ["InputConfig"],
            "preprocessing.schema": ["Examples"],
            "preprocessing.shards": ["write_games"],
            "preprocessing.tf_input": [
                "get_input_tensors",
                "get_ipu_input_tensors",
                "get_tpu_input_tensors",
            ],
        },
    )
