"""The learning loop, its workers and its ratings, and the command line.

The names in `__all__` are the Python API, which docs/python.md describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigo import _api

__all__ = ["Metrics", "learn", "read_metrics"]

if TYPE_CHECKING:
    from rl_loop.commands.from_python import learn
    from rl_loop.run.metrics import Metrics
    from rl_loop.run.run_directory import read_metrics
else:
    __getattr__, __dir__ = _api.on_first_use(
        __name__,
        {
            "rl_loop.commands.from_python": ["learn"],
            "rl_loop.run.metrics": ["Metrics"],
            "rl_loop.run.run_directory": ["read_metrics"],
        },
    )
