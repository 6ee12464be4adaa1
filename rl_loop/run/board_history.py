"""The history of a run with several boards, as that of a run on one of them alone.

Whatever rates or shows a history can then do so for each board.
"""

import typing
from collections.abc import Iterable, Iterator

from rl_loop.run.metrics import BoardMetrics, Metrics

_RATING_KEYS = (
    "matches",
    "reference_matches",
    "rated_readouts",
    "scale",
    "rating",
    "rating_low",
    "rating_high",
    "elo",
    "elo_low",
    "elo_high",
    "evaluation_seconds",
)
_ALWAYS_KEPT = ("games", "positions", "evaluations")  # Charts of a board go by the whole run's.
_LEFT_OUT = {
    *BoardMetrics.__annotations__,
    "anchor_matches",
    "anchor_seconds",
    "board_size",
    "boards",
}.difference(_ALWAYS_KEPT)


def main_size(history: list[Metrics]) -> int | None:
    """The board of the lines' own ratings, or None if the run has no `--board_sizes`."""
    return history[-1].get("board_size") if history else None


def sizes(history: list[Metrics]) -> list[int]:
    """The boards of all its mixes."""
    return sorted({int(size) for line in history for size in line.get("boards", ())})


def on_board(lines: Iterable[Metrics], size: int, seconds_before: float = 0.0) -> Iterator[Metrics]:
    """Lines with a board's own figures. Its matches had taken `seconds_before` them.

    Those of the main board lack its ratings, which the run's own lines have.
    """
    seconds = seconds_before
    for line in lines:
        own = line.get("boards", {}).get(str(size), {})
        seconds = own.get("evaluation_seconds", seconds)
        shared = {key: value for key, value in line.items() if key not in _LEFT_OUT}
        unrated = {"matches": [], "promoted": True, "evaluation_seconds": seconds}
        yield typing.cast(Metrics, {**own, **shared, **unrated, **rating_of(own)})


def rating_of(line: BoardMetrics) -> BoardMetrics:
    """What matches have added to a line."""
    return typing.cast(BoardMetrics, {x: value for x, value in line.items() if x in _RATING_KEYS})
