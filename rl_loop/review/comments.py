"""A review as comments and variations in its game. It replaces an earlier review's comments."""

import dataclasses
import re

from minigo.game import to_gtp
from minigo.go.game_tree import GameNode, GameTree
from minigo.go.record import Move
from minigo.play.appraisal import Choice
from minigo.play.review import MISTAKE_POINTS, Judgement, Review

_PARAGRAPH_BREAK = "\n\n"
_REMARK = re.compile(  # all that this module writes
    r"(The better move\. )?(Black|White) leads by [\d.]+\. Black wins \d+%\."
    r"( This move loses [\d.]+ points; \w+ is better\.)?"
)


def commented(review: Review) -> GameTree:
    """A copy with a comment on each move, and the better line beside each mistake."""
    tree = GameTree(review.tree.facts, [_without_remarks(node) for node in review.tree.nodes])
    known = {
        (node.parent, node.move.colour, node.move.action): index
        for index, node in enumerate(tree.nodes)
        if node.move
    }
    for each in review.judgements():
        remark = _describe_standing(each.after)
        if each.points_lost >= MISTAKE_POINTS:
            better = to_gtp(each.best.action, tree.facts.board_size)
            remark += f" This move loses {each.points_lost:.1f} points; {better} is better."
            first, *_ = _add_better_line(tree, each, known)
            _add_remark(tree.nodes[first], f"The better move. {_describe_standing(each.best)}")
        _add_remark(tree.nodes[each.node], remark)
    return tree


def _describe_standing(choice: Choice) -> str:
    leader = "Black" if choice.lead >= 0 else "White"
    return f"{leader} leads by {abs(choice.lead):.1f}. Black wins {choice.win_rate:.0%}."


def _add_remark(node: GameNode, remark: str) -> None:
    node.comment = _PARAGRAPH_BREAK.join(filter(None, [node.comment, remark]))


def _without_remarks(node: GameNode) -> GameNode:
    kept = (text for text in node.comment.split(_PARAGRAPH_BREAK) if not _REMARK.fullmatch(text))
    return dataclasses.replace(node, comment=_PARAGRAPH_BREAK.join(kept))


def _add_better_line(
    tree: GameTree, mistake: Judgement, known: dict[tuple[int, int, int], int]
) -> list[int]:
    """Returns its nodes. It reuses those that are `known` by their parent, colour and action."""
    line = [tree.nodes[mistake.node].parent]
    for ply, action in enumerate(mistake.best.line):
        colour = -mistake.move.colour if ply % 2 else mistake.move.colour
        index = known.get((line[-1], colour, action))
        line.append(index or tree.add(GameNode(line[-1], (Move(colour, action),))))
    return line[1:]
