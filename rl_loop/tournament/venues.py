"""Where bouts are played: on threads, in processes, or on Ray."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from multiprocessing.synchronize import Event
from typing import NamedTuple

from minigo import warmup
from minigo.errors import MinigoError
from rl_loop import processes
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
        return processes.in_order(self.submit, waiting, self.workers)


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
    stop = processes.CONTEXT.Event()
    pool = processes.pool(workers, functools.partial(_start_process, stop))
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
    warmup.compile_kernels()


def _play_in_process(equipment: Equipment, bout: Bout) -> Outcome:
    return bouts.shared_umpire(equipment).play(bout, _stop.is_set)
