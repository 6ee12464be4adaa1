"""Lends out sessions. One that is asked for again still has its search tree."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator

from minigo.config import EngineConfig
from minigo.evaluator import Evaluator
from minigo.play.session import Session
from rl_loop.web.roster import Opponent

MAX_SESSIONS = 8
MAX_THINKING = 4  # The server has more threads than this, so that it always answers.


class BusyError(Exception):
    """Too many searches are going on. The page asks again."""


class Searches:
    """At most MAX_SESSIONS, whose trees share `tree_memory_mb`. The longest unused goes first."""

    def __init__(self, config: EngineConfig, seed: int | None = None) -> None:
        share = max(1, config.tree_memory_mb // MAX_SESSIONS)
        self._config = dataclasses.replace(config, tree_memory_mb=share)
        self._seed = seed
        self._lock = threading.Lock()
        self._idle: dict[tuple[str, Evaluator], Session] = {}  # the last used one last
        self._lent = 0

    @contextlib.contextmanager
    def borrow(self, purpose: str, opponent: Opponent) -> Iterator[Session]:
        """A session for this thread alone. After a failure in it, it is not lent again."""
        key = (purpose, opponent.evaluator)
        with self._lock:
            if self._lent >= MAX_THINKING:
                raise BusyError
            session = self._idle.pop(key, None)
            self._lent += 1
            if self._lent + len(self._idle) > MAX_SESSIONS:
                del self._idle[next(iter(self._idle))]
        try:
            session = session or self._new_session(opponent)
            yield session
        except BaseException:
            session = None
            raise
        finally:
            with self._lock:
                self._lent -= 1
                if session:
                    self._idle[key] = session

    def _new_session(self, opponent: Opponent) -> Session:
        network = opponent.model.config
        return Session(
            opponent.evaluator,
            network.board_size,
            config=self._config,
            fixed_size=network.fixed_size,
            caps_readouts=True,
            seed=self._seed,
        )
