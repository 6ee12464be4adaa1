"""Games, positions and appraisals as the pages hold them. msgspec checks what a page sends."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from minigo import rule_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MAX_KOMI, MIN_BOARD_SIZE
from minigo.go import record
from minigo.go.board import MAX_MOVES
from minigo.go.game_tree import GameNode, GameTree
from minigo.go.position import Position
from minigo.play import score_sheet
from minigo.play.appraisal import Appraisal, Choice
from minigo.sgf import trees

Json = dict[str, Any]
Action = Annotated[int, Meta(ge=0, le=MAX_BOARD_SIZE**2)]
BoardSize = Annotated[int, Meta(ge=MIN_BOARD_SIZE, le=MAX_BOARD_SIZE)]
Colour = Literal[1, -1]
_PropertyName = Annotated[str, Meta(pattern=r"\A[A-Z]{1,64}\Z")]


class Shape(msgspec.Struct, rename="camel"):
    """An object whose keys a script spells in camel case."""


class MoveShape(Shape):
    colour: Colour
    action: Action


class SetupShape(Shape):
    points: list[tuple[Action, Literal[1, -1, 0]]]
    to_play: Colour


class NodeShape(Shape):
    """A `GameNode`."""

    parent: int
    move: MoveShape | None = None
    setups: list[SetupShape] = msgspec.field(default_factory=list)
    comment: str = ""
    others: dict[_PropertyName, list[str]] = msgspec.field(default_factory=dict)


class GameShape(Shape):
    """A `GameTree`. To ask about a position, a page sends only the nodes that lead to it."""

    size: BoardSize
    komi: Annotated[float, Meta(ge=-MAX_KOMI, le=MAX_KOMI)]
    rules: str | None
    handicap: Annotated[int, Meta(ge=0, le=999)]
    players: tuple[str, str]
    nodes: Annotated[list[NodeShape], Meta(min_length=1, max_length=2 * trees.MAX_NODES)]

    def tree(self) -> GameTree:
        """The page offers no move that a ko rule forbids, but a file's moves may repeat."""
        facts = record.Record(
            board_size=self.size,
            komi=self.komi,
            handicap=self.handicap,
            players=self.players,
            rules=rule_sets.named(self.rules) if self.rules else None,
        )
        tree = GameTree(facts, [])
        for index, node in enumerate(self.nodes):
            if not min(0, index - 1) <= node.parent < index:
                raise InputError("a node must come after its parent")
            steps: list[record.Move | record.Setup] = [
                record.Setup(dict(setup.points), setup.to_play) for setup in node.setups
            ]
            if node.move:
                steps.append(record.Move(node.move.colour, node.move.action, may_repeat=True))
            tree.add(GameNode(node.parent, tuple(steps), node.comment, node.others))
        return tree

    def line(self) -> record.Record:
        """The game that leads to the last node."""
        found = self.tree().record_to(len(self.nodes) - 1)
        if len(found.steps) > MAX_MOVES:
            raise InputError(f"a game can have at most {MAX_MOVES} moves")
        return found


def of_tree(tree: GameTree) -> GameShape:
    facts = tree.facts
    return GameShape(
        size=facts.board_size,
        komi=facts.komi or 0.0,
        rules=rule_sets.sgf_name(facts.rules) if facts.rules else None,
        handicap=facts.handicap,
        players=facts.players,
        nodes=list(map(of_node, tree.nodes)),
    )


def of_node(node: GameNode) -> NodeShape:
    return msgspec.convert(
        {
            "parent": node.parent,
            "move": node.move and node.move._asdict(),
            "setups": [
                {"points": list(step.points.items()), "toPlay": step.to_play}
                for step in node.steps
                if isinstance(step, record.Setup)
            ],
            "comment": node.comment,
            "others": node.others,
        },
        NodeShape,
    )


def of_position(position: Position) -> Json:
    return {
        "stones": "".join(".XO"[stone] for stone in position.stones.ravel().tolist()),
        "toPlay": position.to_play,
        "captures": score_sheet.captures(position),
    }


def of_appraisal(appraisal: Appraisal) -> Json:
    return {
        "toPlay": appraisal.to_play,
        "readouts": appraisal.readouts,
        "choices": list(map(of_choice, appraisal.choices)),
        "owners": np.round(appraisal.ownership, 1).tolist(),
        "leadAfterBest": round(appraisal.lead_after_best, 3),
    }


def of_choice(choice: Choice) -> Json:
    return {
        "action": choice.action,
        "visits": choice.visits,
        "winRate": round(choice.win_rate, 3),
        "lead": round(choice.lead, 3),
        "line": choice.line,
    }
