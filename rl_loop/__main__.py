"""`python -m rl_loop` is the same as `minigo`."""

import sys

from rl_loop.cli import main

sys.exit(main())
