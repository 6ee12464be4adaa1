"""Splits SGF text into games, nodes and properties. It knows nothing of Go.

Valid SGF reads as its standard says. Beyond that it takes two things that real files hold: a `]`
without its backslash inside a text, and rows of dashes between properties.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from minigo.errors import InputError

MAX_GAME_BYTES = 2 << 20
MAX_NESTING = 10_000  # Some servers open a variation for every move.

# Where a game of a collection begins: its first node has a property that only a root may have.
GAME_START = re.compile(rb"\(\s*;[^;()]{0,1000}?(?<![A-Za-z])(?:GM|FF|SZ)\[\d+\]")
_PROPERTY = rb"(?:[A-Z][A-Za-z]{0,63}+\s*+|[A-Za-z]{1,64}+)\["
# A bracket that is followed by more SGF, and not by more of a text.
END_OF_VALUE = re.compile(rb"\](?=\s*+\[|[\s;(-]*+(?:\)|\Z|" + _PROPERTY + rb"))")

_OPENING = re.compile(rb"\(\s*(?:(;)|(?=[A-Za-z]{1,64}\s*\[))")  # Some roots lack their semicolon.
_TEXT = rb"(?:[^\\\]]++|\\.)*+"
_TOKEN = re.compile(
    rb"[\s-]*+(?:\[(?P<value>" + _TEXT + rb")\]|(?P<name>[A-Za-z]{1,64})|(?P<mark>[;()]))", re.S
)
_MORE_TEXT = re.compile(b"(" + _TEXT + rb")\]", re.S)
_NEW_NODE = re.compile(rb";\s*+[A-Z]{1,2}\[")
# A value that was cut off runs on to the first bracket of the next game. A quoted move is no game.
_SWALLOWED_ROOT = re.compile(rb"\(\s*+;\s*+(?![BW]\[)[A-Za-z]{1,64}+\s*+\[[^\[\]]*+\Z")
_TEXTS = {"C", "GC", "N", "PB", "PW", "BR", "WR", "BT", "WT", "EV", "GN", "PC", "SO", "US", "CP"}
_LOWER_CASE = string.ascii_lowercase.encode()  # Old files have SiZe for SZ.

Node = dict[str, list[str]]  # each property's values, with their backslashes


class Parsed(NamedTuple):
    """One game's nodes in the order of the file, which puts the main line first."""

    nodes: list[Node]
    parents: list[int]  # of each node; -1 for the root

    @property
    def main_line(self) -> list[Node]:
        """The first branch at each fork."""
        forks = (at for at, parent in enumerate(self.parents) if parent != at - 1)
        return self.nodes[: next(forks, len(self.nodes))]


class _BrokenGameError(InputError):
    """A game whose end is not known. The search for the next one goes on `at` an offset."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


def games(data: bytes) -> Iterator[Parsed | InputError]:
    """Each game of UTF-8 text, or why it cannot be read. Text around the games is ignored."""
    at, is_damaged = 0, False
    if not _OPENING.search(data):
        yield InputError("it holds no SGF game")
    while opening := _OPENING.search(data, at):
        end = opening.start() + MAX_GAME_BYTES
        if is_damaged:  # Or else each of many unclosed games would be read to the file's end.
            end = min(end, _next_game(data, opening.end()))
        try:
            game, at = _parse(data, opening.end(), end)
        except _BrokenGameError as error:
            at, is_damaged = error.at, True
            yield InputError(str(error))
        else:
            yield game


def _next_game(data: bytes, at: int) -> int:
    match = GAME_START.search(data, at)
    return match.start() if match else len(data)


def _parse(data: bytes, start: int, end: int) -> tuple[Parsed, int]:
    """The game whose root's properties begin at `start`, and the offset after it."""
    game, name, at = Parsed([{}], [-1]), None, start
    current, forks = 0, [-1]  # the node before the next one, and that before each open bracket
    while token := _TOKEN.match(data, at, end):
        at, mark = token.end(), token["mark"]
        if token["name"]:
            name = token["name"].translate(None, _LOWER_CASE).decode()
        elif not mark:
            value, at = _value(data, token, end, is_text=name in _TEXTS)
            if name is None:
                reason = f"the value {value[:20]!r} has no name"
                raise _BrokenGameError(reason, _next_game(data, start))
            game.nodes[-1].setdefault(name, []).append(value)
        elif mark == b";":
            game.nodes.append({})
            game.parents.append(current)
            current = len(game.nodes) - 1
        elif mark == b"(":
            forks.append(current)
        else:
            current = forks.pop()
        if not forks:
            return game, at
        if len(forks) > MAX_NESTING:
            reason = f"its variations nest more than {MAX_NESTING:,} deep"
            raise _BrokenGameError(reason, _next_game(data, start))
        name = None if mark else name
    raise _BrokenGameError(_why_unfinished(data, start, at), _next_game(data, start))


def _value(data: bytes, token: re.Match[bytes], end: int, is_text: bool) -> tuple[str, int]:
    """A value with any stray bracket escaped, and the offset after it."""
    parts, at = [token["value"]], token.end()
    if b";" in parts[0] and (root := _SWALLOWED_ROOT.search(parts[0])):
        raise _BrokenGameError("it is cut short", token.start("value") + root.start())
    while is_text and not END_OF_VALUE.match(data, at - 1, end):
        more = _MORE_TEXT.match(data, at, end)
        if more is None or _NEW_NODE.search(more[1]):  # No move may vanish into a text.
            break
        parts.append(more[1])
        at = more.end()
    return b"\\]".join(parts).decode(errors="replace"), at


def _why_unfinished(data: bytes, start: int, at: int) -> str:
    rest = data[at : at + 20]
    if not rest.strip() or GAME_START.search(data, start, at + len(rest)):
        return "it is cut short"
    if at - start > MAX_GAME_BYTES // 2:
        return f"it does not end within {MAX_GAME_BYTES >> 20} MiB"
    return f"it is cut short or not SGF at {rest.decode(errors='replace').strip()!r}"
