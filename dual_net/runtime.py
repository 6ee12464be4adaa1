"""Starts Keras and its backend with the right settings and without their chatter."""

from __future__ import annotations

import contextlib
import gc
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import tempfile
from typing import IO, Callable, Iterator, Sequence

from minigo import extras
from minigo.errors import InputError

# Lines that explain no crash, and that would follow every kill during the start.
_CHATTER = "^I[0-9]{4} |^WARNING: All log messages before absl"


@contextlib.contextmanager
def hidden_stderr() -> Iterator[None]:
    """Holds back what C++ code writes whatever its log level. A crash shows all but the chatter."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        yield
        return
    sys.stderr.flush()
    with os.fdopen(os.dup(2), "wb") as screen, _shown_unless_dismissed(screen) as (hidden, dismiss):
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        except (InputError, KeyboardInterrupt):
            dismiss()
            raise
        else:
            dismiss()
        finally:
            sys.stderr.flush()
            os.dup2(screen.fileno(), 2)


@contextlib.contextmanager
def _shown_unless_dismissed(screen: IO[bytes]) -> Iterator[tuple[IO[bytes], Callable[[], object]]]:
    """A file that is copied to `screen` when the block ends, and a function that prevents that.

    Native code may abort this process, so the copying is left to a shell that outlives it.
    """
    descriptor, name = tempfile.mkstemp()
    with open(descriptor, "wb") as hidden, open(name, "rb") as text:
        os.unlink(name)
        with subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || grep -aEv "$0" <&1 >&2', _CHATTER],
            stdin=subprocess.PIPE,
            stdout=text,  # The script reads it there.
            stderr=screen,
            start_new_session=True,  # Ctrl-C is not for it.
        ) as shell:
            yield hidden, lambda: shell.communicate(b"\n")


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Importing Keras makes 500,000 objects that never die. Not searching them saves a second."""
    if "keras" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def is_old_keras() -> bool:
    """Whether this is Keras 2, as in Graphcore's SDK. It imports nothing."""
    return importlib.metadata.version("keras").startswith("2.")


def add_flag(variable: str, flag: str) -> None:
    """Adds to an environment variable of flags, unless the user has set that flag there."""
    flags = os.environ.get(variable, "")
    if flag.partition("=")[0] not in flags:
        os.environ[variable] = f"{flags} {flag}".strip()


def start(
    threads: int = 0,
    backend: str = "tensorflow",
    *,
    cpus: int = 1,
    gpus: Sequence[int] | None = (),
    host_only: bool = True,
) -> None:
    """Imports Keras and the backend. Set TF_CPP_MIN_LOG_LEVEL=0 to see what they have to say.

    The process gets `cpus` virtual CPU devices and the listed `gpus` (None: all). `host_only` is
    False if the work will go to a TPU or an IPU. The settings apply only if this comes before any
    other use of the backend.
    """
    if importlib.util.find_spec(backend) is None:
        if backend == "jax":
            raise InputError(f"JAX is not installed; run: {extras.install_command('jax')}")
        raise InputError("TensorFlow is not installed; install it, or give --keras_backend=jax")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = backend
    with hidden_stderr(), _without_garbage_collection():
        if backend == "jax":
            _start_jax(cpus, gpus)
        else:
            _start_tensorflow(threads, cpus, gpus, host_only)
        keras = importlib.import_module("tensorflow.keras" if is_old_keras() else "keras")
    if keras.backend.backend() != backend:
        raise InputError(f"Keras already runs on {keras.backend.backend()} in this process")


def _start_tensorflow(threads: int, cpus: int, gpus: Sequence[int] | None, host_only: bool) -> None:
    if is_old_keras():  # There oneDNN is experimental, and crashes on this network.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    else:  # Off by default on AMD processors, though it trains faster there too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if host_only:
        # This only allows auto-clustering on a CPU; --xla turns it on.
        add_flag("TF_XLA_FLAGS", "--tf_xla_cpu_global_jit")
    import tensorflow as tf

    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        tf.get_logger().setLevel("ERROR")
    present = tf.config.list_physical_devices("GPU")
    chosen = [gpu for index, gpu in enumerate(present) if gpus is None or index in gpus]
    with contextlib.suppress(RuntimeError):  # TensorFlow is running already.
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        if host_only and not chosen:
            # One operation at a time on all threads wastes less than several side by side.
            tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.set_visible_devices(chosen, "GPU")
        for gpu in chosen:  # The trainer and a self-play worker share each GPU.
            tf.config.experimental.set_memory_growth(gpu, True)
        if cpus > 1:
            (host, *_) = tf.config.list_physical_devices("CPU")
            virtual = [tf.config.LogicalDeviceConfiguration()] * cpus
            tf.config.set_logical_device_configuration(host, virtual)
    if host_only:
        tf.zeros(())  # The first operation starts the runtime, which has more to say.


def _start_jax(cpus: int, gpus: Sequence[int] | None) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Memory growth.
    import jax

    with contextlib.suppress(RuntimeError):  # JAX is running already.
        jax.config.update("jax_num_cpu_devices", cpus)
    if gpus:
        jax.config.update("jax_cuda_visible_devices", ",".join(map(str, gpus)))
    elif gpus is not None:
        jax.config.update("jax_platforms", "cpu")
    jax.devices()
