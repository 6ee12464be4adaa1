"""Reads the main line of each game in an SGF file. `syntax` splits the text into nodes."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from sgfmill import sgf_grammar

from minigo import rule_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE
from minigo.go.record import Record, Setup
from minigo.sgf import encodings, steps, syntax, values
from minigo.sgf.syntax import Node, Parsed

MAX_FILE_BYTES = 64 << 20
MAX_GAME_BYTES = syntax.MAX_GAME_BYTES
MAX_NESTING = syntax.MAX_NESTING
TOO_LARGE = f"it is larger than {MAX_FILE_BYTES >> 20} MiB; split it"

Token = tuple[str, bytes]  # a released name


def read_file(path: Path) -> Iterator[Record | InputError]:
    """Yields each game, or why it cannot be read. Moves are checked only when they are replayed."""
    try:
        if path.exists() and not path.is_file():  # A pipe might never end.
            raise InputError("it is not a file")
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(TOO_LARGE)
    except OSError as error:
        yield InputError(error.strerror)
    except ValueError as error:
        yield InputError(str(error))
    else:
        yield from read(data)


def first_game(path: Path) -> Record:
    record = next(read_file(path))
    if isinstance(record, InputError):
        raise record
    return record


def read(data: bytes) -> Iterator[Record | InputError]:
    """As `read_file`. Text before, between and after the games is ignored."""
    return map(record_of, syntax.games(encodings.to_utf8(data)))


def record_of(game: Parsed | InputError) -> Record | InputError:
    """Its main line, or why that cannot be read."""
    try:
        return game if isinstance(game, InputError) else to_record(game.main_line)
    except InputError as error:
        return error


def to_record(nodes: list[Node]) -> Record:
    """The game in one line of nodes."""

    def first(name: str) -> str:
        """Facts about a game belong in its root, but may come in any node."""
        found = (node[name][0].strip() for node in nodes if name in node)
        return next(filter(None, found), "")

    if first("GM") not in ("", "1"):
        raise InputError(f"it is not Go, but game number {first('GM')[:20]!r}")
    size = _board_size(first("SZ") or "19")
    own_steps = steps.of_line(nodes, size)
    stones = int(first("HA")) if re.fullmatch(r"[0-9]{1,3}", first("HA")) else 0
    from_fox = any("foxwq" in program for program in nodes[0].get("AP", ()))
    record = Record(
        board_size=size,
        komi=values.komi(first("KM") or first("KO"), from_fox),
        steps=(*steps.implied_handicap(own_steps, stones, size), *own_steps),
        handicap=stones if stones >= 2 else 0,
        result=values.result(first("RE"), from_fox and first("RU").lower() == "chinese"),
        players=(text_of(first("PB")), text_of(first("PW"))),
        comments=tuple(
            text_of(node.get("C", [""])[0])
            for node in nodes
            for key in steps.COLOURS
            for _ in node.get(key, ())
        ),
        rules=rule_sets.find(first("RU")),
    )
    return _with_possible_komi(record, stones, from_fox)


def text_of(value: str) -> str:
    """A value without its escapes."""
    return sgf_grammar.text_value(value.encode()).decode(errors="replace").strip() if value else ""


def _board_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,2})(?:\s*[:x]\s*\1)?", text)
    if not match or not MIN_BOARD_SIZE <= int(match[1]) <= MAX_BOARD_SIZE:
        raise InputError(
            f"its board, {text[:20]!r}, is not a square from {MIN_BOARD_SIZE} to {MAX_BOARD_SIZE}"
        )
    return int(match[1])


def _with_possible_komi(record: Record, stones: int, from_fox: bool) -> Record:
    """Some servers write a komi of 0 for every game. A margin with a half point gives that away."""
    margin = (record.result and record.result.margin) or 0
    # Under area rules, a margin that is not Fox's may be in stones, of which a half is a point.
    may_be_stones = record.rules and not record.rules.counts_territory and not from_fox
    if record.komi != 0 or margin % 1 != 0.5 or may_be_stones:
        return record
    is_set_up = any(isinstance(step, Setup) and step.points for step in record.steps)
    komi = rule_sets.usual_komi(record.rules, has_handicap=bool(stones) or is_set_up)
    note = f"a komi of 0 cannot give a result with a half point, so it is taken as {komi:g}"
    return dataclasses.replace(record, komi=komi, notes=(note,))
