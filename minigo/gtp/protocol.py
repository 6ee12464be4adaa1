"""GTP's framing: commands in, replies out, and what an argument may look like."""

import math
import queue
import re
import threading
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TextIO

from minigo.errors import InputError
from minigo.game import BLACK, WHITE

MAX_LINE_BYTES = 1 << 16

_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]|^\xef\xbb\xbf")
_COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}


class Command(NamedTuple):
    """One line from the controller."""

    id: str  # empty if it has none
    name: str
    arguments: list[str]
    too_long: bool


def parse(line: bytes) -> Command | None:
    """None for a line that is empty or a comment, which gets no reply."""
    text, comment, _ = _CONTROL.sub(b"", line).partition(b"#")
    words = [word.decode(errors="surrogateescape") for word in text.split()]
    too_long = len(line) > MAX_LINE_BYTES and not comment
    if not words and not too_long:
        return None
    number = words.pop(0) if words and re.fullmatch("[0-9]{1,20}", words[0]) else ""
    return Command(number, words[0] if words else "", words[1:], too_long)


class Connection:
    """The pipes to a GTP controller.

    Reads on a thread, so that a search can tell when the controller has spoken.
    """

    def __init__(self, source: BinaryIO, sink: TextIO) -> None:
        self._sink = sink
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=1024)
        self._id = ""
        self._is_replying = False
        self._lines_read = self._lines_taken = self._last_interrupt = 0
        threading.Thread(target=self._listen, args=(source,), daemon=True).start()

    @property
    def has_input(self) -> bool:
        """Whether a line or the end of the input is waiting."""
        return not self._lines.empty()

    @property
    def is_interrupted(self) -> bool:
        """Whether GoGui has asked to cut the current command short."""
        return self._last_interrupt > self._lines_taken

    def commands(self) -> Iterator[Command]:
        """Each must get one `reply` before the next."""
        while line := self._lines.get():
            self._lines_taken += 1
            if command := parse(line):
                self._id = command.id
                yield command

    def stream(self, line: str = "") -> None:
        """Begins a successful reply if none has begun, and adds any line that is not empty."""
        head = "" if self._is_replying else f"={self._id}\n"
        self._is_replying = True
        self._write(f"{head}{line}\n" if line else head)

    def reply(self, text: str, success: bool = True) -> None:
        """Ends the reply. `text` has no empty line but perhaps the first."""
        if self._is_replying:
            self._write(f"{text}\n\n" if text else "\n")
        else:
            self._write(f"{'=' if success else '?'}{self._id} {text}\n\n")
        self._is_replying = False

    def _write(self, text: str) -> None:
        self._sink.write(text.encode("ascii", "backslashreplace").decode())
        self._sink.flush()

    def _listen(self, source: BinaryIO) -> None:
        try:
            while line := source.readline(MAX_LINE_BYTES + 1):
                rest = line
                while rest and not rest.endswith(b"\n"):
                    rest = source.readline(MAX_LINE_BYTES)
                self._lines_read += 1
                if line.strip() == b"# interrupt":
                    self._last_interrupt = self._lines_read
                self._lines.put(line)
        finally:
            self._lines.put(b"")


def colour(word: str) -> int:
    if word.lower() not in _COLOURS:
        raise InputError(f"syntax error: {word[:20]!r} is not a colour")
    return _COLOURS[word.lower()]


def is_colour(word: str) -> bool:
    return word.lower() in _COLOURS


def integer(word: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,10}", word):
        raise InputError(f"syntax error: {word[:20]!r} is not a whole number of 0 or more")
    return int(word)


def number(word: str, low: float = 0.0, high: float = 1e12) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise InputError(f"syntax error: {word[:20]!r} is not a number from {low:g} to {high:g}")
    return value
