"""Finds a game's mistakes: how many points each move lost, and what was better.

points lost = the mover's lead after the best move - its lead after the move that was played
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from minigo.go.game_tree import GameTree
from minigo.go.record import Move
from minigo.play.appraisal import Appraisal, Choice, appraise_for_review
from minigo.play.session import Session

MISTAKE_POINTS = 2.0  # A smaller loss is within what two searches differ by.


class Judgement(NamedTuple):
    """One move, beside the best that was found."""

    number: int  # from 1
    node: int
    move: Move
    best: Choice
    after: Choice  # the best answer, whose figures are those of the move
    points_lost: float


class Review(NamedTuple):
    """A game with an appraisal of each position in its main line."""

    tree: GameTree
    appraisals: dict[int, Appraisal]  # by node, in the order of the game

    def judgements(self) -> list[Judgement]:
        found: list[Judgement] = []
        for index, after in self.appraisals.items():
            node = self.tree.nodes[index]
            if move := node.move:
                before = self.appraisals[node.parent]
                lost = points_lost(move, before, after)
                found.append(Judgement(len(found) + 1, index, move, before.best, after.best, lost))
        return found

    def mistakes(self) -> list[Judgement]:
        """The worst first."""
        found = [each for each in self.judgements() if each.points_lost >= MISTAKE_POINTS]
        return sorted(found, key=lambda each: -each.points_lost)


def points_lost(move: Move, before: Appraisal, after: Appraisal) -> float:
    if move.action == before.best.action:
        return 0.0
    return max(0.0, move.colour * (before.lead_after_best - after.best.lead))


def appraisals(
    session: Session, tree: GameTree, readouts: int, first: int = 0
) -> Iterator[tuple[int, Appraisal]]:
    """Each node of the main line with its appraisal, from the `first` in that line on.

    Each search goes on from what the last one found.
    """
    line = tree.main_line()[first:]
    for index, following in itertools.zip_longest(line, line[1:]):
        session.turn_to(tree.record_to(index))
        next_move = None if following is None else tree.nodes[following].move
        colour = next_move.colour if next_move else session.game.position().to_play
        yield index, appraise_for_review(session, colour, readouts)
