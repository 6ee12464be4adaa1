"""A review for the terminal, and for `--json`."""

import statistics
from typing import Any

from tabulate import tabulate

from minigo import board_mix
from minigo.game import BLACK, WHITE, to_gtp
from minigo.play.review import MISTAKE_POINTS, Review
from rl_loop import console

_WORST = 10
_NAMES = {BLACK: "Black", WHITE: "White"}


def in_words(review: Review, place: str) -> str:
    facts, judged = review.tree.facts, review.judgements()
    board, length = board_mix.name(facts.board_size), console.counted(len(judged), "move")
    lines = [f"{_printable(place)}: {board}, komi {facts.komi:g}, {length}"]
    for (colour, side), name in zip(_NAMES.items(), facts.players, strict=True):
        if losses := [each.points_lost for each in judged if each.move.colour == colour]:
            who = f"{side} ({_printable(name[:60])})" if name not in ("", side) else side
            lines.append(f"{who} lost {statistics.fmean(losses):.1f} points a move.")
    rows = [
        (
            each.number,
            _NAMES[each.move.colour],
            to_gtp(each.move.action, facts.board_size),
            each.points_lost,
            to_gtp(each.best.action, facts.board_size),
            f"{'B' if each.after.lead >= 0 else 'W'}+{abs(each.after.lead):.1f}",
        )
        for each in review.mistakes()[:_WORST]
    ]
    if not rows:
        return "\n".join([*lines, f"No move lost {MISTAKE_POINTS:g} points or more.", ""])
    headers = ("Move", "Colour", "Played", "Points lost", "Better", "Lead after it")
    return "\n".join([*lines, "", tabulate(rows, headers, floatfmt=".1f"), ""])


def moves(review: Review, file: str, game: int) -> list[dict[str, Any]]:
    size = review.tree.facts.board_size
    return [
        {
            "file": file,
            "game": game,
            "number": each.number,
            "colour": _NAMES[each.move.colour].lower(),
            "move": to_gtp(each.move.action, size),
            "best": to_gtp(each.best.action, size),
            "points_lost": round(each.points_lost, 2),
            "lead": round(each.after.lead, 2),
            "win_rate": round(each.after.win_rate, 3),
        }
        for each in review.judgements()
    ]


def _printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
