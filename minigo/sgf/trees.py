"""Reads and writes a game with all its variations, comments and marks, for people to study."""

import dataclasses
from collections.abc import Iterator

from sgfmill import sgf_grammar

from minigo import rule_sets
from minigo.errors import InputError
from minigo.game import BLACK
from minigo.go.game_tree import ROOT, GameNode, GameTree
from minigo.go.position import Position
from minigo.go.record import Move, Record, Setup, replay
from minigo.sgf import encodings, reading, steps, syntax
from minigo.sgf.syntax import Node, Parsed

MAX_NODES = 20_000

# These are written from the tree's steps and facts.
_UNDERSTOOD = {*steps.COLOURS, *steps.SETUP, "PL", "C", "FF", "GM", "CA", "SZ", "KM", "HA"}


def read(data: bytes) -> Iterator[GameTree | InputError]:
    """Each game in a file's contents, or why it cannot be studied."""
    return map(tree_of, syntax.games(encodings.to_utf8(data)))


def tree_of(game: Parsed | InputError) -> GameTree | InputError:
    try:
        return game if isinstance(game, InputError) else _to_tree(game)
    except InputError as error:
        return error


def _to_tree(game: Parsed) -> GameTree:
    """An illegal main line is refused, and an illegal variation is left out with a note.

    People did play these moves, so they may repeat a position under any rules.
    """
    if len(game.nodes) > MAX_NODES:
        raise InputError(f"it has more than {MAX_NODES:,} moves, with its variations")
    main_line = game.main_line
    record = _with_komi(reading.to_record(main_line))
    size = record.board_size
    implied = steps.implied_handicap(steps.of_line(main_line, size), record.handicap, size)
    builder = _Builder(record, implied)
    for index, (node, parent) in enumerate(zip(*game, strict=True)):
        try:
            builder.add(index, node, parent)
        except InputError as error:
            if index < len(main_line):
                raise
            builder.left_out.append(str(error))
    return builder.finish()


def _with_komi(record: Record) -> Record:
    if record.komi is not None:
        return record
    komi = rule_sets.usual_komi(record.rules, has_handicap=bool(record.handicap))
    note = f"it states no komi, so that is taken as {komi:g}"
    return dataclasses.replace(record, komi=komi, notes=(*record.notes, note))


@dataclasses.dataclass
class _Place:
    """Where the tree stands after an SGF node."""

    source: int  # that node's index in the file
    node: int
    position: Position
    turn: steps.Turn
    moves: int


class _Builder:
    """Takes SGF nodes in the order of their file. One with several moves becomes several."""

    def __init__(self, record: Record, handicap: list[Setup]) -> None:
        self.left_out: list[str] = []
        self._tree = GameTree(dataclasses.replace(record, steps=(), comments=()), [GameNode(-1)])
        self._handicap = handicap  # that the file only implies
        self._path = [_Place(-1, ROOT, record.start(), steps.Turn(), 0)]

    def add(self, index: int, node: Node, parent: int) -> None:
        while self._path[-1].source > parent:
            self._path.pop()
        before = self._path[-1]
        if before.source != parent:  # That was left out.
            return
        found, turn = steps.of_node(node, self._tree.facts.board_size, before.turn)
        found = [*self._handicap, *found] if index == ROOT else found
        setups = tuple(step for step in found if isinstance(step, Setup))
        moves = [step._replace(may_repeat=True) for step in found if isinstance(step, Move)]
        position = before.position.copy()
        for _ in replay((*setups, *moves), position, played=before.moves):
            pass

        last = before.node
        if index == ROOT:
            self._tree.nodes[ROOT].steps = setups
        elif setups or not moves:
            last = self._tree.add(GameNode(last, setups))
        for move in moves:
            last = self._tree.add(GameNode(last, (move,)))
        self._tree.nodes[last].comment = "\n".join(map(reading.text_of, node.get("C", ())))
        self._tree.nodes[ROOT if index == ROOT else last].others = {
            name: list(map(reading.text_of, values))
            for name, values in node.items()
            if name and name not in _UNDERSTOOD
        }
        self._path.append(_Place(index, last, position, turn, before.moves + len(moves)))

    def finish(self) -> GameTree:
        if self.left_out:
            more = f" (and {len(self.left_out) - 1:,} more)" if len(self.left_out) > 1 else ""
            note = f"a variation is left out from {self.left_out[0]}{more}"
            facts = self._tree.facts
            self._tree.facts = dataclasses.replace(facts, notes=(*facts.notes, note))
        return self._tree


def dumps(tree: GameTree) -> bytes:
    """As UTF-8 SGF, with a line for each node."""
    parts, children = [], tree.children()
    waiting: list[int | bytes] = [b")\n", ROOT, b"("]  # nodes and brackets, the next one last
    while waiting:
        if isinstance(item := waiting.pop(), bytes):
            parts.append(item)
            continue
        parts.append(_node_text(tree, item))
        for child in reversed(children[item]):
            waiting += [b")", child, b"("] if len(children[item]) > 1 else [child]
    return b"".join(parts)


def _node_text(tree: GameTree, index: int) -> bytes:
    node, size = tree.nodes[index], tree.facts.board_size
    properties = _facts(tree.facts) if index == ROOT else {}
    properties.update({name: list(values) for name, values in node.others.items()})
    for step in node.steps:
        for name, value in _step_values(step, size):
            properties.setdefault(name, []).append(value)
    if "PL" in properties:
        properties["PL"] = properties["PL"][-1:]
    if node.comment:
        properties["C"] = [node.comment]
    text = b"".join(
        name.encode() + b"".join(b"[%s]" % _escaped(value) for value in values)
        for name, values in properties.items()
    )
    return b";%s\n" % text


def _escaped(text: str) -> bytes:
    return sgf_grammar.escape_text(text.encode(errors="replace"))


def _facts(record: Record) -> Node:
    facts = {
        "FF": "4",
        "GM": "1",
        "CA": "UTF-8",
        "SZ": str(record.board_size),
        "KM": f"{record.komi or 0:g}",
        "HA": str(record.handicap or ""),
        "RU": rule_sets.sgf_name(record.rules) if record.rules else "",
        "PB": record.players[0],
        "PW": record.players[1],
    }
    return {name: [value] for name, value in facts.items() if value}


def _step_values(step: Move | Setup, size: int) -> Iterator[tuple[str, str]]:
    if isinstance(step, Move):
        yield _letter(step.colour), _point(step.action, size)
        return
    names = {colour: name for name, colour in steps.SETUP.items()}
    yield from ((names[colour], _point(action, size)) for action, colour in step.points.items())
    yield "PL", _letter(step.to_play)


def _letter(colour: int) -> str:
    return "B" if colour == BLACK else "W"


def _point(action: int, size: int) -> str:
    row, col = divmod(action, size)
    return "" if row == size else chr(ord("a") + col) + chr(ord("a") + row)
