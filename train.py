"""Trains the network on record files. The same as `minigo train`; try --help."""

import sys

from rl_loop.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
