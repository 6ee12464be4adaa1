"""One actor's link: the end of the exchange in Ray's *driver*, the process that runs the command.

A link has no thread. It keeps one *poll* open, which the actor answers when it has files, and the
next poll acknowledges those once they are stored. Changed orders and new weights go by a second
call. An idle actor therefore costs one call a minute.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from minigo import errors, files
from minigo.errors import MinigoError
from minigo.model_file import Model
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.match_play import Played
from rl_loop.workers.producer import Output
from rl_loop.workers.ray_actor import News, Orders

_POLL_SECONDS = 60.0
# An actor that leaves orders unanswered for this long may be cut off, and Ray can take minutes to
# say so. It keeps its place, but its match goes to another.
_SILENT_SECONDS = 10.0


class Remote(Protocol):
    """An `Actor` somewhere else."""

    opened: Future[Any]  # done once it has a place to run

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Does not wait. Shared models among the arguments arrive as models."""

    def kill(self) -> None:
        """Frees its place."""

    def blames_node(self, error: BaseException) -> bool:
        """Whether a call failed because of the actor's node."""


class Carrier(Protocol):
    """What a link needs of its `Relay`."""

    weights: Any  # the latest, shared; None until they have been read

    def share(self, model: Model) -> Any:
        """What stands for a model in calls."""

    def soon(self, task: Callable[[], None]) -> None:
        """Has `task` run on a thread that may wait for the disk."""

    def queue_orders(self, link: "Link") -> None:
        """Has `link.send_orders` called."""


class Link:
    """A `Worker` that is an actor."""

    def __init__(
        self, remote: Remote, config: ProducerConfig, allowance: int | None, carrier: Carrier
    ) -> None:
        self.remote = remote
        self.config = config
        self.output = Output()
        self.error: str | None = None
        self.lost_its_node = False
        self.is_up = False  # It waits until some node has room for it.
        self.is_gone = False  # Its actor is dead.
        self.is_stopping = False
        self._carrier = carrier
        self._allowance = allowance
        self._received = self._serial = 0
        self._told: tuple[int | None, bool] | None = None  # the last allowance and stop sent
        self._weights: Any = None  # the last ones sent
        self._unanswered_since: float | None = None  # while orders are under way
        self._match: Future[Played] | None = None  # until the actor answers, even if given up
        self._ending: str | None = None
        self._has_ended = threading.Event()
        self._lock = threading.RLock()
        self._storing = threading.RLock()  # No file is stored after the ending.
        self._when_done(remote.opened, self._begin)

    def ending(self) -> str | None:
        return self._ending

    def allow(self, shards: int) -> None:
        if shards != self._allowance:
            self._allowance = shards
            self._carrier.queue_orders(self)

    def ask_to_stop(self) -> None:
        self.is_stopping = True
        self._carrier.queue_orders(self)

    def finish(self, seconds: float = 0.0) -> None:
        """The actor stays, to play matches."""
        self._has_ended.wait(seconds if self.is_up else 0)
        self._end("stopped")

    def start_match(self, pairing: Pairing) -> Future[Played] | None:
        with self._lock:
            if self._match or not self.is_up or self._is_silent():
                return None
            match: Future[Played] = Future()
            self._match = match
        first, second = (x and self._carrier.share(x) for x in (pairing.first, pairing.second))
        bare = pairing._replace(first=None, second=None)  # type: ignore[arg-type]
        call = self.remote.call("play_with", bare, first, second)
        call.add_done_callback(lambda _: self._carrier.soon(lambda: self._end_match(call)))
        return match

    def watch_match(self) -> None:
        """To be called every second or so. An actor in a match must keep answering."""
        if self._match is None:
            return
        with self._lock:
            if self._is_silent() or self.is_gone:
                self._give_up_match()
            else:
                self._told = None
                self._carrier.queue_orders(self)

    def send_orders(self) -> bool:
        """Sends what the actor does not know yet, one call at a time. Whether there was any."""
        with self._lock:
            if not self.is_up or self._unanswered_since is not None:
                return False
            latest = self._carrier.weights
            is_paused = self._allowance is not None and self.output.shards >= self._allowance
            # A paused actor gets new weights together with the orders that wake it.
            is_due = latest is not self._weights and (self._weights is None or not is_paused)
            if not is_due and self._told == (self._allowance, self.is_stopping):
                return False
            if is_due:
                self._weights = latest
            self._unanswered_since = time.monotonic()
            call = self.remote.call("obey", self._orders(), latest if is_due else None)
        self._when_done(call, self._note_answer)
        return True

    def fail(self, error: BaseException) -> None:
        """Ends it and its actor. A failure of this machine's would meet a successor too."""
        with self._storing:
            if self._ending is None:
                self.lost_its_node = self.remote.blames_node(error)
                is_ours = isinstance(error, MinigoError | OSError) and not self.lost_its_node
                self.error = errors.describe(error) if is_ours else None
            self._drop()
            self._end(self.error or last_line(error))

    def _when_done(self, call: Future[Any], then: Callable[[Any], None]) -> None:
        def go_on() -> None:
            try:
                then(call.result())
            except Exception as error:
                self.fail(error)

        call.add_done_callback(lambda _: self._carrier.soon(go_on))

    def _orders(self) -> Orders:
        self._serial += 1
        self._told = allowance, stop = self._allowance, self.is_stopping
        return Orders(
            received=self._received,
            allowance=allowance,
            stop=stop,
            serial=self._serial,
            shards=self.output.shards,
            patience=_POLL_SECONDS,
        )

    def _begin(self, _: object) -> None:
        with self._storing:
            if self._ending is None:
                self.is_up = True
                self._poll()
                self._carrier.queue_orders(self)

    def _poll(self) -> None:
        with self._lock:
            call = self.remote.call("exchange", self._orders(), None)
        self._when_done(call, self._store)

    def _store(self, news: News) -> None:
        with self._storing:
            if self._ending is not None:
                return
            for path, data in news.files:
                files.publish(Path(path), data)
            self._received += len(news.files)
            self.output = news.output
            if news.failure is None:
                return self._poll()
            self.error = news.failure.get("error")
            if news.failure:
                self._drop()
            self._end(news.failure.get("crash", "done"))

    def _note_answer(self, _: object) -> None:
        self._unanswered_since = None
        self._carrier.queue_orders(self)  # They may have changed meanwhile.

    def _is_silent(self) -> bool:
        since = self._unanswered_since
        return since is not None and time.monotonic() - since > _SILENT_SECONDS

    def _end_match(self, call: Future[Played]) -> None:
        with self._lock:
            match = self._match
            if call.exception():
                self._give_up_match()
            self._match = None
            if match and not match.done():
                match.set_result(call.result())

    def _give_up_match(self) -> None:
        with self._lock:
            if self._match and not self._match.done():
                self._match.set_exception(MinigoError("the worker did not finish its match"))

    def _drop(self) -> None:
        self.is_up, self.is_gone = False, True
        self._give_up_match()
        self.remote.kill()

    def _end(self, ending: str) -> None:
        with self._storing:
            self._ending = self._ending or ending
            self._has_ended.set()


def last_line(error: BaseException) -> str:
    """Ray's messages run to pages, and the cause is in the last line."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()[:300]
