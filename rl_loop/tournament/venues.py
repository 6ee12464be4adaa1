"""Where bouts are played: on threads, in processes, or on Ray."""

import collections
import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.synchronize import Event
from typing import NamedTuple

from minigo import warmup
from minigo.errors import MinigoError
from rl_loop.tournament import bouts
from rl_loop.tournament.bouts import Bout, Equipment, Outcome, Umpire

_stop: Event  # In a worker process: set once its parent wants no more games.


class Venue(NamedTuple):
    """Workers that play bouts."""

    workers: int
    submit: Callable[[Bout], Future[Outcome]]

    def play(self, waiting: Iterable[Bout]) -> Iterator[tuple[Bout, Outcome]]:
        """Yields outcomes in the order of their bouts, so that no result depends on timing.

        It takes a bout from `waiting` only shortly before a worker is free. A generator may
        therefore choose each bout from most of the outcomes before it.
        """
        begun: collections.deque[tuple[Bout, Future[Outcome]]] = collections.deque()
        for bout in waiting:
            begun.append((bout, self.submit(bout)))
            # A worker that is quicker than the one before it must find another bout.
            if len(begun) >= 2 * self.workers:
                oldest, future = begun.popleft()
                yield oldest, future.result()
        for bout, future in begun:
            yield bout, future.result()


@contextlib.contextmanager
def on_threads(equipment: Equipment, workers: int) -> Iterator[Venue]:
    """Threads start at once and share a GPU, but take turns at the Python between kernels."""
    umpire, stop, pool = Umpire(equipment), threading.Event(), ThreadPoolExecutor(workers)
    try:
        yield Venue(workers, lambda bout: pool.submit(umpire.play, bout, stop.is_set))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def in_processes(equipment: Equipment, workers: int) -> Iterator[Venue]:
    context = multiprocessing.get_context("spawn")
    stop = context.Event()
    pool = ProcessPoolExecutor(workers, context, initializer=_start_process, initargs=(stop,))
    try:
        yield Venue(workers, lambda bout: pool.submit(_play_in_process, equipment, bout))
    except BrokenExecutor:
        raise MinigoError("a process that played matches died; try fewer --workers") from None
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _start_process(stop: Event) -> None:
    global _stop
    _stop = stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and sets `stop`.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warmup.compile_kernels()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _play_in_process(equipment: Equipment, bout: Bout) -> Outcome:
    return bouts.shared_umpire(equipment).play(bout, _stop.is_set)
