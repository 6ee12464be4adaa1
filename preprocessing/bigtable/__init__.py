"""Game queues in Cloud Bigtable, in Minigo's layout. docs/formats.md describes the rows.

From the bottom up: `connection`, `rows`, `patience`, `scan` and `table` know only Bigtable.
`layout` and `game_queue` make games of its rows. `follower`, `reader` and `lease` serve the loop,
`sampling` serves `train`, and `transfer` imports and exports.

This needs the `bigtable` extra and Python 3.11, so the rest of `preprocessing` loads it lazily.
"""

import importlib.util
import sys

from minigo import extras
from minigo.errors import InputError

if not (
    importlib.util.find_spec("google.cloud") and importlib.util.find_spec("google.cloud.bigtable")
):
    raise InputError(
        "Bigtable's client is not installed; "
        + (
            f"run: {extras.install_command('bigtable')}"
            if sys.version_info >= (3, 11)
            else "Graphcore's Python cannot hold it, so use a newer one with --trainer_python"
        )
    )

from preprocessing.bigtable.game_queue import GameQueue, open_queues, set_fresh_watermark
from preprocessing.bigtable.sampling import get_tpu_bt_input_tensors
from preprocessing.bigtable.table import Patience

__all__ = [
    "GameQueue",
    "Patience",
    "get_tpu_bt_input_tensors",
    "open_queues",
    "set_fresh_watermark",
]
