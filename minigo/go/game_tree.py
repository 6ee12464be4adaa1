"""A game with its variations."""

import dataclasses
from collections.abc import Mapping, Sequence

from minigo.go.record import Move, Record, Setup

ROOT = 0


@dataclasses.dataclass
class GameNode:
    """A position: that of its parent, and then its steps."""

    parent: int  # -1 for the root
    steps: tuple[Move | Setup, ...] = ()  # any setups, and then at most one move
    comment: str = ""
    # The SGF properties that mean nothing here, such as marks and dates. They are written back.
    others: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @property
    def move(self) -> Move | None:
        return next((step for step in self.steps if isinstance(step, Move)), None)


@dataclasses.dataclass
class GameTree:
    """Each node comes after its parent. Among siblings, the first is the main one."""

    facts: Record  # the board, komi, rules, players and notes, without steps
    nodes: list[GameNode]

    def add(self, node: GameNode) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def children(self) -> list[list[int]]:
        """Those of each node."""
        found: list[list[int]] = [[] for _ in self.nodes]
        for index, node in enumerate(self.nodes[1:], 1):
            found[node.parent].append(index)
        return found

    def main_line(self) -> list[int]:
        line, children = [ROOT], self.children()
        while children[line[-1]]:
            line.append(children[line[-1]][0])
        return line

    def record_to(self, index: int) -> Record:
        """The game that leads to a node."""
        path = []
        while index >= ROOT:
            path.append(self.nodes[index])
            index = path[-1].parent
        steps = tuple(step for node in reversed(path) for step in node.steps)
        return dataclasses.replace(self.facts, steps=steps)
