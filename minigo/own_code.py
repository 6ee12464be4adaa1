"""Starts other Python processes on this very code."""

import os
import sys
from pathlib import Path


def command(module: str) -> list[str]:
    """Runs a module of ours, and imports nothing from the user's current folder."""
    return [sys.executable, "-P", "-m", module]


def environment() -> dict[str, str]:
    """What `command` needs to find this copy of minigo, whether or not it is installed."""
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
