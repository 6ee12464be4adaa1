"""Starts TensorFlow with the right settings and without its chatter."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from typing import Iterator


@contextlib.contextmanager
def _hidden_stderr() -> Iterator[None]:
    """Holds back what C++ code writes before its log level applies. A failure shows it all."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as hidden, os.fdopen(os.dup(2), "wb") as screen:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        except Exception:
            hidden.seek(0)
            screen.write(hidden.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(screen.fileno(), 2)


def start(threads: int = 0) -> None:
    """Imports TensorFlow and Keras. Set TF_CPP_MIN_LOG_LEVEL=0 to see what they have to say.

    The settings apply only if this comes before any other use of TensorFlow in the process.
    """
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    # Off by default on AMD processors, though it trains faster there too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with _hidden_stderr() if quiet else contextlib.nullcontext():
        import keras  # noqa: F401
        import tensorflow as tf

        with contextlib.suppress(RuntimeError):  # TensorFlow is running already.
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            # One operation at a time on all threads wastes less than several side by side.
            tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.zeros(())  # The first operation starts the runtime, which has more to say.
    if quiet:
        tf.get_logger().setLevel("ERROR")
