"""Pools of processes that leave Ctrl-C to their parent, and never outlive it."""

import collections
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

CONTEXT = multiprocessing.get_context("spawn")

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def pool(workers: int, prepare: Callable[[], object] | None = None) -> ProcessPoolExecutor:
    """Each process calls `prepare` first."""
    return ProcessPoolExecutor(workers, CONTEXT, initializer=_start, initargs=(prepare,))


def in_order(
    submit: Callable[[Task], Future[Outcome]], tasks: Iterable[Task], workers: int
) -> Iterator[tuple[Task, Outcome]]:
    """Yields each task with its outcome. It takes a task only shortly before a worker is free."""
    begun: collections.deque[tuple[Task, Future[Outcome]]] = collections.deque()
    for task in tasks:
        begun.append((task, submit(task)))
        # A worker that is quicker than the one before it must find another task.
        if len(begun) >= 2 * workers:
            oldest, future = begun.popleft()
            yield oldest, future.result()
    for task, future in begun:
        yield task, future.result()


def _start(prepare: Callable[[], object] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
