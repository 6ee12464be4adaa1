"""Compares an export with the network that it was made from, before anyone can use it."""

from __future__ import annotations

from typing import Callable

import numpy as np

from dual_net import network
from dual_net.config import TrunkFunction
from minigo.errors import MinigoError
from minigo.evaluator import Prediction
from minigo.model_file import Model
from preprocessing import synthetic

# Rounding gives about 1e-6 in a small network and more in a deep one. A wrong export gives 0.1.
TOLERANCE = 1e-4
_POSITIONS = 13  # No usual batch size divides it, so padding is tried too.


def against(
    model: Model,
    evaluate: Callable[[np.ndarray, np.ndarray], Prediction],
    trunk: TrunkFunction | None = None,
) -> float:
    """The largest error in policy, value, ownership or the score for each point of the board."""
    size = model.config.board_size
    planes, komi = synthetic.positions(model.config, _POSITIONS)
    wanted = network.predict(network.with_weights(model, trunk), planes, komi)
    found = evaluate(planes, komi)
    scales = {"policy": 1, "value": 1, "ownership": 1, "score": size * size}
    errors = [abs(getattr(found, x) - getattr(wanted, x)).max() / scales[x] for x in scales]
    error = float(np.max(errors))
    if not error <= TOLERANCE:
        raise MinigoError(f"the export differs from the model by {error:.1e}, so it is not written")
    return error
