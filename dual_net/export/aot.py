"""Compiles a model ahead of time with XLA, and links it into a library with a plain C interface.

XLA emits machine code for all but convolutions and large matrix products, and a C++ class that
calls it. `library.cc` wraps that class, and `runtime.h` supplies what it leaves to a runtime.
"""

from __future__ import annotations

import importlib.util
import os
import platform
import re
import shlex
import shutil
import string
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple, Sequence

from dual_net.config import TrunkFunction
from minigo import files
from minigo.compiled_library import LIBRARY_NAME, CompiledLibrary
from minigo.errors import InputError, MinigoError
from minigo.model_file import Model

_SOURCES = Path(__file__).parent
_COMPILER_OPTIONS = (
    "-std=c++17 -O2 -DNDEBUG -w -shared -fPIC -fvisibility=hidden -ffunction-sections "
    "-fdata-sections -s "
    "-Wl,--gc-sections,--no-undefined,--exclude-libs,ALL,-Bsymbolic,-z,noexecstack"
)
_REPLACED_HEADERS = (
    "absl/container/flat_hash_map.h",
    "absl/log/check.h",
    "absl/synchronization/blocking_counter.h",
    "absl/synchronization/notification.h",
    "tensorflow/core/platform/types.h",
    "xla/backends/cpu/runtime/convolution_lib.h",
    "xla/backends/cpu/runtime/dot_lib.h",
    "xla/backends/cpu/runtime/rng_state_lib.h",
    "xla/executable_run_options.h",
    "xla/types.h",
)
_TENSORFLOW_NOTICE = re.compile(r"[IW]\d{4} ")  # One of these speaks of "round-off errors".


class Exported(NamedTuple):
    """The files of a compiled library."""

    library: Path
    header: Path
    error: float  # the largest, against the model


def find_compiler() -> list[str]:
    """The command in CXX, or else any C++ compiler on the PATH."""
    if sys.platform != "linux":
        raise InputError("--format=aot works only on Linux; use --format=savedmodel")
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else (["g++"], ["clang++"], ["c++"]):
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]}, which is missing" if chosen else "none is installed"
    raise InputError(f"--format=aot needs a C++ compiler, and {missing}; try `apt install g++`")


def host_cpu() -> str:
    """The newest x86-64 level that this machine has, or "" for another processor's baseline."""
    if platform.machine() != "x86_64":
        return ""
    features = set(Path("/proc/cpuinfo").read_text().split())
    if {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= features:
        return "x86-64-v4"
    return "x86-64-v3" if {"avx2", "fma", "bmi2"} <= features else "x86-64"


def export(
    model: Model,
    target: Path,
    batch_size: int,
    cpu: str | None = None,
    trunk: TrunkFunction | None = None,
) -> Exported:
    """Publishes a checked library and its header, in the folder `target` or as `target`, a *.so."""
    compiler, cpu = find_compiler(), cpu or host_cpu()
    library = target if target.suffix == ".so" else target / LIBRARY_NAME
    header = library.with_name(f"{library.stem.removeprefix('lib') or 'lib'}.h")
    files.require_writable_file(library)
    from dual_net.export import check, saved_model  # They need TensorFlow, which loads late.

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        saved_model.write(model, folder / "saved", batch_size, trunk)
        interface = _interface(model, batch_size).encode()
        (folder / "library.h").write_bytes(interface)
        try:
            _compile_graph(folder, cpu)
            _link(folder, compiler, cpu)
        except MinigoError as failure:
            if not model.config.custom_trunk:
                raise
            raise MinigoError(
                f"a library cannot hold every custom trunk, so try --format=savedmodel; {failure}"
            ) from failure
        error = check.against(model, CompiledLibrary(folder / LIBRARY_NAME).evaluate, trunk)
        files.publish(header, interface)
        files.publish(library, (folder / LIBRARY_NAME).read_bytes())
    return Exported(library, header, error)


def _interface(model: Model, batch_size: int) -> str:
    config = model.config
    return string.Template((_SOURCES / "library.h.in").read_text()).substitute(
        network=config,
        batch_size=batch_size,
        board_size=config.board_size,
        num_planes=config.num_planes,
        input_features=config.input_features,
    )


def _compile_graph(folder: Path, cpu: str) -> None:
    """In a process of its own, since LLVM answers a wrong target by aborting."""
    command = [
        sys.executable,
        "-m",
        "tensorflow.python.tools.saved_model_cli",
        "aot_compile_cpu",
        "--dir=saved",
        "--tag_set=serve",
        "--signature_def_key=serving_default",
        "--output_prefix=xla_output/network",
        "--cpp_class=Network",
        f"--target_triple={platform.machine()}-unknown-linux-gnu",
        f"--target_cpu={cpu}",
    ]
    _call(command, folder, f"XLA cannot compile for the processor {cpu!r}")


def _link(folder: Path, compiler: Sequence[str], cpu: str) -> None:
    for name in _REPLACED_HEADERS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('#include "runtime.h"\n')
    spec = importlib.util.find_spec("tensorflow")
    assert spec
    tensorflow = Path(spec.origin or "").parent
    includes = (folder, _SOURCES, tensorflow / "include", tensorflow / "xla_aot_runtime_src")
    command = [*compiler, *_COMPILER_OPTIONS.split()]
    if cpu:
        command.append(f"-march={cpu}")
    command += [f"-I{path}" for path in includes]
    command += map(str, [_SOURCES / "library.cc", *sorted(folder.glob("xla_output/*.o"))])
    command += ["-o", LIBRARY_NAME]
    _call(command, folder, f"{compiler[0]} cannot build the library")


def _call(command: Sequence[str], folder: Path, failure: str) -> None:
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(folder)}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        cause = _cause(done.stderr) or f"exit status {done.returncode}"
        raise MinigoError(f"{failure}: {textwrap.shorten(cause, 300)}")


def _cause(stderr: str) -> str:
    """The first line that names an error, or else the last line."""
    lines = [line for line in stderr.strip().splitlines() if not _TENSORFLOW_NOTICE.match(line)]
    for line in lines:
        if "error" in line.lower() or "undefined" in line:
            return line
    return lines[-1] if lines else ""
