"""A machine that has never compiled the kernels."""

import os

from tests.helpers import run_process


def test_the_first_compile_is_announced_and_then_cached(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    match = ("evaluate", "random", "random", "--preset=tiny")
    assert "Compiling" in run_process(*match, env=environment).stderr
    again = run_process(*match, env=environment | {"NUMBA_DEBUG_CACHE": "1"})
    assert (again.returncode, again.stderr) == (0, "")
    assert "data loaded" in again.stdout
    assert "data saved" not in again.stdout
