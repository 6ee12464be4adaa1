"""What search thought before each move of a self-play game, as a comment that a GUI can show.

Black 62%. Search: E5 71%, D4 18%, pass 3%.
"""

import re
from typing import NamedTuple

import numpy as np

from minigo.errors import InputError
from minigo.game import TrainingGame, from_gtp, to_gtp

_MAX_CHOICES = 5
_LEAST_SHARE = 0.02
_COMMENT = re.compile(r"Black (\d{1,3})%\.(?: Search: ([\w%, ]{1,99})\.)?\s*", re.ASCII)


class Thought(NamedTuple):
    """What search thought before one move, in percent."""

    black_wins: int
    choices: dict[int, int]  # by action; empty if the move was not searched


def comments(played: TrainingGame) -> list[str]:
    policies = dict(zip(played.move_numbers.tolist(), played.policy, strict=True))
    return [
        f"Black {50 * (1 + value):.0f}%."
        + (_choices(policies[number], played.game.board_size) if number in policies else "")
        for number, value in enumerate(played.estimates)
    ]


def _choices(policy: np.ndarray, size: int) -> str:
    best, *others = np.argsort(-policy)[:_MAX_CHOICES].tolist()
    shown = [best, *(action for action in others if policy[action] >= _LEAST_SHARE)]
    return f" Search: {', '.join(f'{to_gtp(each, size)} {policy[each]:.0%}' for each in shown)}."


def read(comment: str, size: int) -> tuple[Thought | None, str]:
    """The thought with which a comment begins, if it does, and the rest of its text."""
    if not (match := _COMMENT.match(comment)):
        return None, comment
    try:
        pairs = re.findall(r"(\w+) (\d{1,3})%", match[2] or "")
        choices = {from_gtp(vertex, size): int(share) for vertex, share in pairs}
    except InputError:
        return None, comment
    return Thought(int(match[1]), choices), comment[match.end() :]
