"""The first code that runs on a Ray node. It lets work begin only on the driver's own minigo.

Ray sends this module's code along with each use, so it runs where minigo is another or is missing.
It must therefore import nothing of ours, and takes its work as a pickle that it opens afterwards.
"""

import hashlib
import importlib.util
import pickle
import socket
from pathlib import Path
from typing import Any, NamedTuple

import ray

_PACKAGES = ("minigo", "preprocessing", "dual_net", "flags", "rl_loop")


class Refusal(NamedTuple):
    """Why a node may not work for this driver."""

    node_id: str
    node_name: str
    fault: str


def fingerprint() -> str | None:
    """A digest of all of minigo's source on this machine, or None if a package is missing.

    The version number would not do, since it stays the same between releases.
    """
    digest = hashlib.sha256()
    for package in _PACKAGES:
        found = importlib.util.find_spec(package)
        if not (found and found.origin):
            return None
        root = Path(found.origin).parent
        for path in sorted(root.rglob("[!.]*.py")):
            digest.update(f"{package}/{path.relative_to(root)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:8]


def run(expected: str | None, work: bytes) -> Any:
    """Calls a pickled function, or returns a `Refusal`. With None expected, any code will do."""
    if expected and (found := fingerprint()) != expected:
        other = f"another version of minigo (source {found} instead of {expected})"
        return _refusal(other if found else "no minigo")
    try:
        function = pickle.loads(work)
    except ImportError as error:
        return _refusal(f"an incomplete minigo ({error})")
    return function()


def _refusal(fault: str) -> Refusal:
    name = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
    return Refusal(ray.get_runtime_context().get_node_id(), name, fault)


class GuardedActor:
    """The actor that Ray sees. It passes calls on to the object that `open` has made."""

    def ping(self) -> None:
        """An answer shows that Ray has placed it."""

    def open(self, expected: str | None, make: bytes) -> Refusal | None:
        if not hasattr(self, "_inner"):  # Ray may repeat a call.
            made = run(expected, make)
            if isinstance(made, Refusal):
                return made
            self._inner = made
        return None

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._inner, method)(*arguments)
