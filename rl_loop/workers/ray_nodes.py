"""Finds the Ray nodes that have this very minigo, and keeps work off the others.

Import it inside `ray_cluster.connected`. Like Ray's connection, what it knows is the process's.
"""

import collections
import concurrent.futures
import pickle
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import ray

from minigo.errors import InputError
from rl_loop import console
from rl_loop.config import RayConfig
from rl_loop.workers import ray_guard
from rl_loop.workers.producer import Output
from rl_loop.workers.ray_guard import Refusal

_NODE_LABEL = "ray.io/node-id"
_SURVEY_SECONDS = 20.0  # A node that is slower to answer is checked when work reaches it.
_NODES_NAMED = 5  # in one line
_FIX = "install the same minigo on every node"

ray.cloudpickle.register_pickle_by_value(ray_guard)
_guarded_task: Any = ray.remote(ray_guard.run)

# Starts some guarded work, given the fingerprint that it expects and Ray's `label_selector`.
Attempt = Callable[[str | None, dict[str, str]], Any]

_expected: str | None = None
_surveyed: set[str] = set()
_wrong: set[str] = set()
_lock = threading.Lock()


def begin(config: RayConfig, needs_workers: bool) -> None:
    """Checks the nodes of a new connection. Raises if only wrong ones have room for a worker."""
    global _expected
    # A local cluster imports the same files as this process.
    _expected = None if config.ray_address == "local" else ray_guard.fingerprint()
    _surveyed.clear()
    _wrong.clear()
    lines = _set_aside(_survey()) if needs_workers else []
    if lines and not any(_room(config).values()):
        raise InputError(f"{'; '.join(lines)}; {_FIX}")
    _warn(lines)


def capacities(config: RayConfig) -> dict[str, int]:
    """How many workers each right node has room for. It waits to check any new nodes."""
    _warn(_set_aside(_survey()))
    return _room(config)


def on_a_right_node(
    attempt: Attempt, is_called_off: Callable[[], bool] = lambda: False
) -> Future[Any]:
    """The result of the first attempt that is neither refused nor called off."""
    outcome: Future[Any] = Future()

    def start() -> None:
        with _lock:
            selector = {_NODE_LABEL: f"!in({','.join(sorted(_wrong))})"} if _wrong else {}
        attempt(_expected, selector).future().add_done_callback(end)

    def end(call: Future[Any]) -> None:
        error = call.exception()
        refusals = [] if error or not isinstance(call.result(), Refusal) else [call.result()]
        if refusals or is_called_off():  # This is Ray's own thread, which must not wait.
            threading.Thread(target=start_again, args=[refusals], daemon=True).start()
        elif error:
            outcome.set_exception(error)
        else:
            outcome.set_result(call.result())

    def start_again(refusals: list[Refusal]) -> None:
        try:
            _warn(_set_aside(refusals))
            start()
        except Exception as error:
            outcome.set_exception(error)

    start()
    return outcome


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _room(config: RayConfig) -> dict[str, int]:
    needs = {"CPU": config.ray_cpus_per_worker, "GPU": config.ray_gpus_per_worker}

    def fitting(resources: dict[str, float]) -> int:
        return min(int(resources.get(kind, 0) / need) for kind, need in needs.items() if need)

    right = (node for node in _alive() if node["NodeID"] not in _wrong)
    return {node["NodeID"]: fitting(node["Resources"]) for node in right}


def _survey() -> list[Refusal]:
    """Asks each node once."""
    if _expected is None:
        return []
    new = {node["NodeID"] for node in _alive() if node["Resources"].get("CPU")} - _surveyed
    _surveyed.update(new)
    trial = pickle.dumps(Output)  # Opening it imports what a worker needs.
    calls = [
        _guarded_task.options(num_cpus=0, label_selector={_NODE_LABEL: node})
        .remote(_expected, trial)
        .future()
        for node in new
    ]
    done, _ = concurrent.futures.wait(calls, _SURVEY_SECONDS)
    answers = [call.result() for call in done if not call.exception()]
    return [answer for answer in answers if isinstance(answer, Refusal)]


def _set_aside(refusals: Iterable[Refusal]) -> list[str]:
    """Returns a line for each fault, with the nodes that were not known to have it."""
    names = collections.defaultdict(list)
    with _lock:
        for refusal in refusals:
            if refusal.node_id not in _wrong:
                _wrong.add(refusal.node_id)
                names[refusal.fault].append(refusal.node_name)
    return [f"{_subject(sorted(nodes))} {fault}" for fault, nodes in sorted(names.items())]


def _subject(nodes: list[str]) -> str:
    if len(nodes) == 1:
        return f"Ray node {nodes[0]} has"
    more = f" and {len(nodes) - _NODES_NAMED} more" if len(nodes) > _NODES_NAMED else ""
    return f"Ray nodes {', '.join(nodes[:_NODES_NAMED])}{more} have"


def _warn(lines: list[str]) -> None:
    for line in lines:
        console.warn(f"{line} and will not be used; {_FIX}")
