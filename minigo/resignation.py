"""When a self-play game is given up, and how often that is a mistake.

Some games are played out all the same. The lowest value that the winner of one had on its own turn
is its *bleakest* value, and a threshold above that would have resigned a won game.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from minigo.game import Bleakest, colour_of_move

NEVER = -1.0  # No value is below this threshold.
METADATA_KEY = "resign_threshold"  # in the weights that a loop hands to its workers
GAMES_REMEMBERED = 500

_MIN_GAMES = 40
# A young network's values all lie near 0, and would have it resign at the first doubt.
_HIGHEST_THRESHOLD = -0.5


def bleakest(values: Mapping[int, float], winner: int) -> Bleakest:
    """From the mover's value at each searched move, by move number. A draw is nobody's loss."""
    own = ((value, move) for move, value in values.items() if colour_of_move(move) != -winner)
    return Bleakest(*min(own, default=(1.0, 0)))


def false_share(bleakest_values: Sequence[float], threshold: float) -> float:
    """Of these played-out games, the share that the threshold would have thrown away."""
    return float(np.mean(np.less(bleakest_values, threshold)))


def calibrate(bleakest_values: Sequence[float], start: float, false_resign_pct: float) -> float:
    """The threshold whose `false_share` is the wanted one, or `start` until there are games."""
    if start == NEVER or not false_resign_pct or len(bleakest_values) < _MIN_GAMES:
        return start
    return min(_HIGHEST_THRESHOLD, float(np.quantile(bleakest_values, false_resign_pct)))
