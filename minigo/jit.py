"""The Numba options that all kernels share, and where their machine code is cached."""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

from minigo import files
from minigo.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def cache_dir() -> Path:
    """A writable folder named after the source of all kernels.

    Numba checks only the file that a kernel is defined in, so its default cache would keep the
    old code of a callee from another file after an upgrade.
    """
    package = Path(__file__).parent
    digest = hashlib.sha256(f"{numba.__version__} {package}".encode())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"minigo.jit import" in source or b"import numba" in source or b"from numba" in source:
            digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    name = f"kernels-{digest.hexdigest()[:16]}"
    folder = Path(numba.config.CACHE_DIR or user_cache / "minigo") / name
    try:
        files.require_writable_folder(folder)
    except InputError:
        # No home folder, as in many containers. Child processes inherit the stand-in.
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="minigo-")
        folder = Path(os.environ["NUMBA_CACHE_DIR"]) / name
        folder.mkdir()
    return folder


def _compile(function: Function, **options: bool) -> Function:
    # Numba reads the folder when a function is decorated. Other users of Numba keep theirs.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_dir())
    try:
        # No fastmath: search masks moves with infinities.
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = previous


def kernel(function: Function) -> Function:
    """Compiles a function that allocates nothing, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """A `kernel` that is always merged into its callers, keeping its values in registers."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compiles a function that makes arrays of its own."""
    return _compile(function, _nrt=True)
