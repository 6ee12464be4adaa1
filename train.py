"""Trains the network on record files. The same as `minigo train`; try --help.

As a module it serves scripts that were written for Minigo: importing it defines its flags in absl's
FLAGS, and `train.train(*records)` trains by them and returns the Estimator.
"""

import sys

from rl_loop.cli import main
from rl_loop.commands.from_python import define_train_flags, train

__all__ = ["train"]

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
else:
    define_train_flags()
