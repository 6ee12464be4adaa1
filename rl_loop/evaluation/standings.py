"""Where a run's generations stand, by the matches in its metrics."""

import bisect
import math
from collections.abc import Iterator

from minigo.match.score import Rating, Score
from rl_loop.evaluation.ratings import rate_last
from rl_loop.evaluation.scale import RANDOM
from rl_loop.run.metrics import BoardMetrics, MatchResult, Metrics

Opponent = int | str  # a generation, RANDOM or a reference player

# The fit takes in this many rated generations. Older ones keep the rating that they had.
_FIT_HORIZON = 200


def champion(history: list[Metrics]) -> int:
    """The newest generation that no gate has turned down."""
    return next((line["generation"] for line in reversed(history) if line["promoted"]), 0)


def last_rated(history: list[Metrics]) -> Metrics | None:
    """The line of the newest generation that played matches."""
    return next(rated_backwards(history), None)


def rated_backwards(history: list[Metrics]) -> Iterator[Metrics]:
    """The lines that have matches, newest first. Taking a few costs little in any history."""
    return (line for line in reversed(history) if line["matches"])


def line_of(history: list[Metrics], generation: int) -> Metrics | None:
    place = bisect.bisect_left(history, generation, key=lambda line: line["generation"])
    return next((x for x in history[place : place + 1] if x["generation"] == generation), None)


def rating_matches(line: Metrics) -> list[MatchResult]:
    """Those that a generation played against its run's past and the reference players."""
    return [*line["matches"], *line.get("reference_matches", [])]


def describe_match(match: MatchResult) -> str:
    opponent = match["opponent"]
    name = f"gen {opponent}" if isinstance(opponent, int) else opponent
    return f"{Score.of(match)} against {name}"


def rated(history: list[Metrics]) -> list[Metrics]:
    return [line for line in history if line["matches"]]


def anchor_results(history: list[Metrics]) -> dict[str, list[tuple[Metrics, Score]]]:
    """For each anchor, the generations that played it, oldest first, with their scores."""
    found: dict[str, list[tuple[Metrics, Score]]] = {}
    for line in history:
        for match in line.get("anchor_matches", []):
            found.setdefault(str(match["opponent"]), []).append((line, Score.of(match)))
    return found


def games_for_rating(line: Metrics) -> int:
    return sum(Score.of(match).games for match in rating_matches(line))


def on_scale(line: BoardMetrics) -> Rating | None:
    """A generation's rating on the fixed scale, if it has one."""
    if "rating" not in line:
        return None
    return Rating(line["rating"], line["rating_low"], line["rating_high"])


def rating_of_newest(history: list[Metrics]) -> Rating:
    """The last rated generation's rating by the run's own matches, where `random` is 0."""
    lines = rated(history)
    base = Rating(0.0, 0.0, 0.0)
    names: list[Opponent] = [RANDOM, 0]
    settled: dict[Opponent, float] = {}
    if older := lines[:-_FIT_HORIZON]:
        last = older[-1]
        base, names = Rating(last["elo"], last["elo_low"], last["elo_high"]), [last["generation"]]
        settled = {line["generation"]: line["elo"] - base.elo for line in older}
        lines = lines[-_FIT_HORIZON:]
    names += [line["generation"] for line in lines]
    matches = [
        (line["generation"], match["opponent"], Score.of(match))
        for line in lines
        for match in line["matches"]
        if match["opponent"] in names or match["opponent"] in settled
    ]
    gain = rate_last(names, matches, settled) if matches else Rating(0.0, 0.0, 0.0)
    elo = base.elo + gain.elo
    low = elo - math.hypot(base.elo - base.elo_low, gain.elo - gain.elo_low)
    high = elo + math.hypot(base.elo_high - base.elo, gain.elo_high - gain.elo)
    return Rating(round(elo, 1), round(low, 1), round(high, 1))
