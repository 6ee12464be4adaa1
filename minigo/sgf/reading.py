"""Reads the main line of each game in an SGF file. sgfmill splits the text into tokens."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from sgfmill import sgf_grammar

from minigo import rule_sets
from minigo.errors import InputError
from minigo.game import BLACK, MAX_BOARD_SIZE, MIN_BOARD_SIZE, WHITE
from minigo.go import handicap
from minigo.go.board import MAX_MOVES
from minigo.go.record import Move, Record, Setup
from minigo.sgf import encodings, values

MAX_FILE_BYTES = 64 << 20
MAX_GAME_BYTES = 2 << 20
MAX_NESTING = 10_000  # Some servers open a variation for every move.

_OPENING = re.compile(rb"\(\s*(?:(;)|(?=[A-Za-z]{1,64}\s*\[))")  # Some roots lack their semicolon.
_COLOURS = {"B": BLACK, "W": WHITE}
_SETUP = {"AE": 0, "AB": BLACK, "AW": WHITE}

Token = tuple[str, bytes]
Node = dict[str, list[str]]


def read_file(path: Path) -> Iterator[Record | InputError]:
    """Yields each game, or why it cannot be read. Moves are checked only when they are replayed."""
    try:
        if path.exists() and not path.is_file():  # A pipe might never end.
            raise InputError("it is not a file")
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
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
    data, at, is_damaged = encodings.to_utf8(data), 0, False
    if not _OPENING.search(data):
        yield InputError("it holds no SGF game")
    while opening := _OPENING.search(data, at):
        start = opening.start() if opening[1] else opening.end()
        end = start + MAX_GAME_BYTES
        if is_damaged:  # Or else each of many unclosed games would be read to the file's end.
            end = min(end, _next_game(data, opening.end()))
        lead = b"" if opening[1] else b"(;"
        tokens, length = sgf_grammar.tokenise(
            lead + data[start:end] if lead else memoryview(data)[start:end]
        )
        at = start + length - len(lead)
        try:
            _require_whole(tokens, data[start:at], data[at : at + 20])
        except InputError as error:
            at, is_damaged = _next_game(data, opening.end()), True
            yield error
            continue
        try:
            yield _to_record(_main_line(tokens))
        except InputError as error:
            yield error


def _next_game(data: bytes, at: int) -> int:
    match = encodings.GAME_START.search(data, at)
    return match.start() if match else len(data)


def _require_whole(tokens: list[Token], taken: bytes, rest: bytes) -> None:
    steps = ((text == b"(") - (text == b")") for kind, text in tokens if kind == "D")
    depths = list(itertools.accumulate(steps))
    if max(depths) > MAX_NESTING:
        raise InputError(f"its variations nest more than {MAX_NESTING:,} deep")
    if not depths[-1]:
        return
    if not rest.strip() or encodings.GAME_START.search(taken + rest, 1):
        raise InputError("it is cut short")
    if len(taken) > MAX_GAME_BYTES // 2:
        raise InputError(f"it does not end within {MAX_GAME_BYTES >> 20} MiB")
    raise InputError(f"it is cut short or not SGF at {rest.decode(errors='replace').strip()!r}")


def _main_line(tokens: list[Token]) -> list[Node]:
    """The first branch at each fork, which is all that comes before the first closing bracket."""
    nodes: list[Node] = []
    name = None
    for kind, text in itertools.takewhile(lambda token: token != ("D", b")"), tokens):
        if kind == "V":
            if name is None:
                raise InputError(f"the value {text[:20].decode(errors='replace')!r} has no name")
            nodes[-1].setdefault(name, []).append(text.decode(errors="replace").strip())
        else:
            name = text.decode() if kind == "I" else None
            if kind == "D" and text == b";":
                nodes.append({})
    return nodes


def _to_record(nodes: list[Node]) -> Record:
    def first(name: str) -> str:
        """Facts about a game belong in its root, but may come in any node."""
        return next((node[name][0] for node in nodes if any(node.get(name, ()))), "")

    if first("GM") not in ("", "1"):
        raise InputError(f"it is not Go, but game number {first('GM')[:20]!r}")
    size = _board_size(first("SZ") or "19")
    steps = list(itertools.islice(_steps(nodes, size), MAX_MOVES + 1))
    if len(steps) > MAX_MOVES:
        raise InputError(f"it has more than {MAX_MOVES:,} moves")
    stones = int(first("HA")) if re.fullmatch(r"[0-9]{1,3}", first("HA")) else 0
    if stones >= 2 and steps and isinstance(steps[0], Move) and steps[0].colour == WHITE:
        if stones > handicap.max_stones(size):
            raise InputError(f"it does not say where its {stones} handicap stones are")
        steps.insert(0, Setup(dict.fromkeys(handicap.fixed(size, stones), BLACK), WHITE))
    from_fox = any("foxwq" in program for program in nodes[0].get("AP", ()))
    komi = values.komi(first("KM") or first("KO"), from_fox)
    result = values.result(first("RE"), from_fox and first("RU").lower() == "chinese")
    comments = tuple(
        _text(node.get("C", [""])[0])
        for node in nodes
        for key in _COLOURS
        for _ in node.get(key, ())
    )
    return Record(
        board_size=size,
        komi=komi,
        steps=tuple(steps),
        handicap=stones if stones >= 2 else 0,
        result=result,
        players=(_text(first("PB")), _text(first("PW"))),
        comments=comments,
        rules=rule_sets.find(first("RU")),
    )


def _text(value: str) -> str:
    return sgf_grammar.text_value(value.encode()).decode(errors="replace") if value else ""


def _board_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,2})(?:\s*[:x]\s*\1)?", text)
    if not match or not MIN_BOARD_SIZE <= int(match[1]) <= MAX_BOARD_SIZE:
        raise InputError(
            f"its board, {text[:20]!r}, is not a square from {MIN_BOARD_SIZE} to {MAX_BOARD_SIZE}"
        )
    return int(match[1])


def _steps(nodes: list[Node], size: int) -> Iterator[Move | Setup]:
    to_play, has_begun = BLACK, False
    for node in nodes:
        points = {
            action: colour
            for name, colour in _SETUP.items()
            for text in filter(None, dict.fromkeys(node.get(name, ())))
            for action in _rectangle(text, size)
        }
        if not has_begun and set(points.values()) == {BLACK}:
            to_play = WHITE
        moves = [(_COLOURS[name], text) for name in node if name in _COLOURS for text in node[name]]
        told = {"B": BLACK, "1": BLACK, "W": WHITE, "2": WHITE}.get(node.get("PL", [""])[0].upper())
        to_play, has_begun = told or to_play, has_begun or bool(points or moves)
        if points or (told and not moves):
            yield Setup(points, to_play)
        for colour, text in moves:
            is_pass = text.lower() in ("", "tt", "pass")
            row, col = (size, 0) if is_pass else _point(text, size)
            yield Move(colour, row * size + col)
            to_play = -colour


def _point(text: str, size: int) -> tuple[int, int]:
    coordinates = [ord(letter) - ord("a") for letter in text[:3].lower()]
    if len(coordinates) != 2 or not all(0 <= each < size for each in coordinates):
        raise InputError(f"{text[:20]!r} is not a point on its {size}x{size} board")
    return coordinates[1], coordinates[0]


def _rectangle(text: str, size: int) -> list[int]:
    """One point, or all between two corners."""
    corner, _, other = text.partition(":")
    rows, cols = zip(_point(corner, size), _point(other or corner, size), strict=True)
    spans = (range(min(ends), max(ends) + 1) for ends in (rows, cols))
    return [row * size + col for row, col in itertools.product(*spans)]
