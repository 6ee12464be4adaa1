"""A thread that does jobs in order, and hands its first failure to whoever gave them."""

import collections
import threading
from collections.abc import Callable
from typing import Self


class Lane:
    """After a job has failed it does no other, since later ones may build on that.

    Leaving the `with` block waits for the jobs that are left, but raises no failure of theirs.
    """

    def __init__(self, name: str) -> None:
        self._jobs: collections.deque[Callable[[], object]] = collections.deque()
        self._failure: BaseException | None = None
        self._is_closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pending(self) -> int:
        """The jobs that are not done, including the one under way."""
        return len(self._jobs)

    def submit(self, job: Callable[[], object]) -> None:
        with self._changed:
            self.check()
            self._jobs.append(job)
            self._changed.notify_all()

    def check(self) -> None:
        """Raises what a job has raised."""
        if self._failure:
            raise self._failure

    def wait(self) -> None:
        """Until all jobs are done."""
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)
        self.check()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._is_closed)
                if not self._jobs:
                    return
            try:
                self._jobs[0]()
            except BaseException as error:
                self._failure = error
            with self._changed:
                self._jobs.popleft()
                if self._failure:
                    self._jobs.clear()
                self._changed.notify_all()
