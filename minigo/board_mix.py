"""The board sizes that a run plays, and each one's share of the compute, from `--board_sizes`.

9,13,19                     equal shares
9:3,13                      three quarters for 9x9
7,9/9:3,13@6000/9,19@90000  three mixes, of which two start at a number of games
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE

NONE = "none"  # in place of any mixes: only --board_size

_MIX = re.compile(r"([^@]*)(?:@(\d{1,12}))?", re.ASCII)
_BOARD = re.compile(r"(\d{1,9})(?::(\d{1,4}))?", re.ASCII)


@dataclasses.dataclass(frozen=True)
class BoardMix:
    """Some board sizes in rising order, with a weight for each."""

    sizes: tuple[int, ...]
    weights: tuple[int, ...]
    games: int = 0  # of the run, from which it applies

    @classmethod
    def single(cls, board_size: int) -> BoardMix:
        return cls((board_size,), (1,))

    def __str__(self) -> str:
        """As `parse` reads it, without its number of games."""
        return ",".join(
            str(size) if weight == 1 else f"{size}:{weight}"
            for size, weight in zip(self.sizes, self.weights)
        )

    def share(self, board_size: int) -> float:
        """Of the compute."""
        return self.weights[self.sizes.index(board_size)] / sum(self.weights)

    def describe(self) -> str:
        if len(self.sizes) == 1:
            return name(self.sizes[0])
        return " + ".join(f"{self.share(size):.0%} {name(size)}" for size in self.sizes)


def name(board_size: int) -> str:
    return f"{board_size}x{board_size}"


def names(board_sizes: Sequence[int]) -> str:
    """Such as `9x9, 13x13 and 19x19`."""
    *others, last = map(name, board_sizes)
    return f"{', '.join(others)} and {last}" if others else last


def doubt(trained_on: Sequence[int], board_size: int) -> str | None:
    """A warning, unless a model was trained on this board."""
    if board_size in trained_on:
        return None
    return (
        f"the model was trained on {names(trained_on)} and not on {name(board_size)}, "
        "so it may play and count badly here"
    )


def parse(text: str) -> tuple[BoardMix, ...]:
    """Reads `--board_sizes`. NONE gives no mixes."""
    mixes = () if text == NONE else tuple(map(_parse_mix, text.split("/")))
    if mixes and mixes[0].games:
        raise InputError("the first mix of --board_sizes starts the run, so it takes no @GAMES")
    for earlier, later in zip(mixes, mixes[1:]):
        if later.games <= earlier.games:
            raise InputError(
                f"--board_sizes needs @GAMES after {later}, with more games than the mix before it"
            )
    return mixes


def only_last(text: str) -> str:
    """`--board_sizes` without the mixes that lead up to its last."""
    return text if text == NONE else str(parse(text)[-1])


def reached(mixes: Sequence[BoardMix], games: float) -> BoardMix | None:
    """The mix that applies after so many games."""
    return next((mix for mix in reversed(mixes) if mix.games <= games), None)


def all_sizes(mixes: Sequence[BoardMix]) -> tuple[int, ...]:
    return tuple(sorted({size for mix in mixes for size in mix.sizes}))


def main_size(sizes: Sequence[int], preferred: int) -> int:
    """The board that a network for these sizes counts as its own."""
    return preferred if preferred in sizes else max(sizes)


def _parse_mix(text: str) -> BoardMix:
    match = _MIX.fullmatch(text.strip())
    if match is None:
        raise _unreadable(text)
    weights: dict[int, int] = {}
    for word in match[1].split(","):
        board = _BOARD.fullmatch(word.strip())
        if board is None:
            raise _unreadable(word)
        size, weight = int(board[1]), int(board[2] or 1)
        if not MIN_BOARD_SIZE <= size <= MAX_BOARD_SIZE:
            raise InputError(
                f"--board_sizes has {size}, which is not from {MIN_BOARD_SIZE} to {MAX_BOARD_SIZE}"
            )
        if size in weights:
            raise InputError(f"--board_sizes has {size} twice in one mix")
        if weight == 0:
            raise InputError(f"--board_sizes gives {size} a weight of 0; leave it out instead")
        weights[size] = weight
    sizes = tuple(sorted(weights))
    return BoardMix(sizes, tuple(weights[size] for size in sizes), int(match[2] or 0))


def _unreadable(word: str) -> InputError:
    return InputError(
        f"--board_sizes has {word[:40]!r}; write sizes such as 9,13,19, with whole weights such as "
        "9:3,13, with later mixes such as 9/9,13@20000, or none"
    )
