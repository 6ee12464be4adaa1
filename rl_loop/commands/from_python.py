"""The commands that Python programs call as functions: the loop, and Minigo's `train`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from flags import global_flags
from flags.settings import Settings
from minigo.errors import InputError
from rl_loop import signals
from rl_loop.commands import train as train_command

if TYPE_CHECKING:
    from dual_net.estimator import Estimator


def learn(base_dir: str | os.PathLike[str], **flags: Any) -> dict[str, Any]:
    """Runs or continues `minigo loop`, and returns what its `--json` prints.

    Each keyword is one of its flags, as in `learn("runs/9x9", minutes=10, preset="9x9")`. A list
    repeats a flag. Ctrl-C ends the run in good order, and this call then returns.
    """
    from rl_loop.commands import loop  # It needs Numba, which `train` must do without.

    words = global_flags.as_words({"base_dir": os.fspath(base_dir), **flags})
    with signals.restored():
        return loop.run(Settings("loop", loop.FLAGS, words))


def define_train_flags() -> None:
    """Adds the flags of `train` to absl's global FLAGS."""
    global_flags.define("train", train_command.FLAGS)


def train(*records: str | os.PathLike[str]) -> Estimator:
    """Does what `train.py` would with this program's flags, and returns the Estimator."""
    words = global_flags.given("train", train_command.FLAGS)
    settings = Settings("train", train_command.FLAGS, [*words, "--", *map(str, records)])
    for name in ("trainer_python", *train_command.BENCHMARKS):
        if getattr(settings, name):
            raise InputError(f"with --{name} there is no Estimator to return; run train.py instead")
    with signals.restored():
        estimator = train_command.run_here(settings).estimator
    assert estimator is not None
    return estimator
