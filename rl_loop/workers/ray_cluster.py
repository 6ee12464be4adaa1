"""Starts Ray on this machine, or joins a cluster."""

import contextlib
import importlib.util
import logging
import math
import os
import secrets
import signal
import socket
import urllib.parse
from collections.abc import Iterator

from minigo import extras, files, jit
from minigo.errors import InputError
from rl_loop.config import RayConfig, available_cores

_CONNECT_SECONDS = 5.0
_STDERR = 2
_ALWAYS = {
    # Otherwise a stray call after the end would start a new cluster, with none of our settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise each repeat of each call to a lost node prints a line.
    "RAY_enable_output_error_log_if_still_retry": "0",
}


@contextlib.contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that are started in here listen on loopback only, and contact nothing else.

    It must come before `import ray`. Left to itself, Ray finds its address through a public DNS
    server's, and asks three clouds' metadata servers where it is, even with its statistics off.
    """
    home = jit.cache_dir() / "ray-home"
    files.publish(home / "ray_bootstrap_config.yaml", b"{}")  # Only this stops the latter.
    os.environ.update(
        _ALWAYS,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
        XDG_CACHE_HOME=str(files.user_cache().parent),  # Workers share our compiled kernels.
    )
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    own_home = os.path.expanduser("~")
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = own_home


def _require_listener(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        parts = urllib.parse.urlsplit(f"//{address}")
        if "://" in address or not (parts.hostname and parts.port):
            raise ValueError("give local, auto or the head's HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach Ray at --ray_address={address}: {error}") from None


def _token_fault(address: str, error: Exception) -> str:
    if "InvalidAuthToken" in str(error):
        fault = "Ray refused this machine's token"
    elif "has no token" in str(error):  # Ray has the same words for both.
        fault = "this machine has no token for Ray, or the cluster takes none"
    else:
        fault = " ".join(str(error).split()).partition(". ")[0]
    return (
        f"cannot use --ray_address={address}: {fault}; "
        "set RAY_AUTH_TOKEN and RAY_AUTH_MODE as they are on the cluster's head"
    )


@contextlib.contextmanager
def _without_native_logs() -> Iterator[None]:
    """Ray's C++ logs a failure to connect before it raises it, and no setting stops that."""
    kept = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(kept, _STDERR)
        os.close(kept)


@contextlib.contextmanager
def connected(config: RayConfig | None, workers: int | None) -> Iterator[None]:
    """Does nothing without a config. A local cluster gets room for `workers`."""
    if config is None:
        yield
        return
    if importlib.util.find_spec("ray") is None:
        raise InputError(f"Ray is not installed; run: {extras.install_command('ray')}")
    address, options = config.ray_address, {}
    if address == "local":
        cpus = max(available_cores(), math.ceil((workers or 1) * config.ray_cpus_per_worker))
        options = {"num_cpus": cpus, "include_dashboard": False}
    elif address != "auto":
        _require_listener(address)
    os.environ.update(_ALWAYS)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with on_loopback() if address == "local" else _without_native_logs():
        import ray

        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(_token_fault(address, error)) from None
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"cannot use Ray at --ray_address={address}: {cause}") from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would end the run without saving it.
    try:
        from rl_loop.workers import ray_nodes

        ray_nodes.begin(config, needs_workers=workers != 0)
        yield
    finally:
        ray.shutdown()
