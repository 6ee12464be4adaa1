"""The Numba options that all kernels share, and where their machine code is cached."""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
import numpy as np

from minigo import files
from minigo.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
# Casts for kernels. Numba compiles a kernel anew for each type of integer that it is given, and an
# unsigned index spares the check for a negative one.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uintp
_IMPORT = re.compile(rb"^from minigo([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def processor_features() -> frozenset[str]:
    """LLVM's names for what the processor that Numba compiles for can do, such as `avx2`."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return frozenset(name[1:] for name in features.split(",") if name.startswith("+"))


def _kernel_sources(package: Path) -> list[bytes]:
    """The files that define kernels, and all that those import: Numba freezes their constants."""
    sources = {path: path.read_bytes() for path in sorted(package.rglob("*.py"))}
    unread = [
        path
        for path, source in sources.items()
        if b"minigo.jit import" in source or b"numba" in source
    ]
    found = set(unread)
    while unread:
        for module, names in _IMPORT.findall(sources[unread.pop()]):
            place = package.joinpath(*module.decode().split("."))
            modules = [place, *(place / name for name in re.findall(r"\w+", names.decode()))]
            imported = {each.with_suffix(".py") for each in modules} & sources.keys()
            unread += imported - found
            found |= imported
    return [sources[path] for path in sorted(found)]


def _build_name() -> str:
    """Changes with the source of any kernel, and with whatever else makes Numba compile anew.

    Numba checks only the file that a kernel is defined in, so after an upgrade its own cache would
    keep the old code of a callee from another file.
    """
    package = Path(__file__).parent
    processor = numba.config.CPU_NAME, sorted(processor_features())
    setting = (package, sys.version, numba.__version__, numba.config.DISABLE_JIT, processor)
    digest = hashlib.sha256(repr(setting).encode())
    for source in _kernel_sources(package):
        digest.update(source)
    return f"kernels-{digest.hexdigest()[:16]}"


@functools.cache
def cache_dir() -> Path:
    """A writable folder for this build of the kernels."""
    folder = Path(numba.config.CACHE_DIR or files.user_cache()) / _build_name()
    try:
        files.require_writable_folder(folder)
    except InputError:  # No home folder, as in many containers.
        folder = _private_temporary_folder() / folder.name
        files.require_writable_folder(folder)
    return folder


def _private_temporary_folder() -> Path:
    """Cached kernels are code, so nobody else may be able to write there."""
    folder = Path(tempfile.gettempdir()) / f"minigo-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise InputError(f"{folder} is not private; set NUMBA_CACHE_DIR to a folder of your own")
    return folder


def _compile(function: Function, **options: bool | str) -> Function:
    # Numba reads the folder when a function is decorated. Other users of Numba keep theirs.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_dir())
    try:
        # No fastmath: search masks moves with infinities.
        shared = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(**shared, **options)(function)
    finally:
        numba.config.CACHE_DIR = previous


def kernel(function: Function) -> Function:
    """Compiles a function that allocates nothing, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """A `kernel` that is always merged into its callers, keeping its values in registers."""
    return _compile(function, _nrt=False, forceinline=True)


def view_kernel(function: Function) -> Function:
    """A `kernel` that returns a view of an array, which Numba allows only if it is pasted in."""
    return _compile(function, _nrt=False, inline="always")


def allocating_kernel(function: Function) -> Function:
    """Compiles a function that makes arrays of its own."""
    return _compile(function, _nrt=True)
