"""Places a run's newest generation on a fixed scale, and finds the opponent that tells most."""

import collections
import itertools
import math
import statistics
from collections.abc import Mapping

from minigo.match.score import Rating, Score
from rl_loop.evaluation import standings
from rl_loop.evaluation.fit import Fit
from rl_loop.evaluation.scale import Scale
from rl_loop.evaluation.standings import Opponent
from rl_loop.run.metrics import Metrics

_MAX_GENERATIONS = 100  # in one fit. Leaving matches out widens an interval, but never bends it.
_MIDDLE = "middle"


class Placing:
    """A fit of the last line's matches, of its opponents' matches, of theirs, and so on."""

    def __init__(self, history: list[Metrics], scale: Scale) -> None:
        self._generation = history[-1]["generation"]
        lines = _related_lines(history, strongest=max(scale.ratings.values()))
        matches: list[tuple[Opponent, Opponent, Score]] = [
            (line["generation"], match["opponent"], Score.of(match))
            for line in lines
            for match in standings.rating_matches(line)
            if isinstance(match["opponent"], int) or match["opponent"] in scale.ratings
        ]
        last_rated = (
            x["generation"] for x in standings.rated_backwards(history) if x is not history[-1]
        )
        self._generations = sorted(
            {self._generation, next(last_rated, 0)}
            | {player for match in matches for player in match[:2] if isinstance(player, int)}
        )
        known: dict[Opponent, float] = dict(scale.ratings.items())
        known[_MIDDLE] = statistics.median(known.values())
        self._fit = Fit[Opponent](
            self._generations,
            matches,
            known=known,
            links=itertools.pairwise([_MIDDLE, *self._generations]),
            link_stddev=scale.spread,  # A first generation may be anywhere on the scale.
        )

    def rating(self) -> Rating:
        return self._fit.rating(self._generation)

    def margin(self) -> float:
        """Roughly half the width of the rating's interval."""
        return float(self._fit.margins([{self._generation: 1}])[0])

    def best_opponent(self, costs: Mapping[Opponent, float], games: int) -> Opponent:
        """Whose `games` would narrow the rating most, for the `costs` of a game against them."""
        opponents = [x for x in costs if isinstance(x, str) or x in self._generations]
        pairs: list[tuple[Opponent, Opponent]] = [(self._generation, x) for x in opponents]
        narrowing = self._fit.narrowing(pairs, [games] * len(pairs), [{self._generation: 1}])[:, 0]
        # The information that is gained. Unlike a share of the variance, it has no ceiling.
        gains = narrowing / (1 - narrowing)
        return max(zip(opponents, gains, strict=True), key=lambda x: x[1] / costs[x[0]])[0]


def _related_lines(history: list[Metrics], strongest: float) -> list[Metrics]:
    """The last line, and those of its possible opponents, as far as they searched alike.

    A generation that is past the `strongest` reference player rests on its own opponents, so their
    lines count too. The path through each line's oldest opponent comes first. It is short, and
    leads back to the reference players however far the run has climbed.
    """
    newest = history[-1]
    readouts = newest.get("rated_readouts")
    alike = (
        x for x in reversed(history) if x is not newest and x.get("rated_readouts") == readouts
    )
    last_rated = next((x["generation"] for x in alike), 0)
    found = {newest["generation"]: newest}

    def new_opponents(line: Metrics) -> list[Metrics]:
        if line.get("rating", math.inf) < strongest:
            return []
        met = _generations_met(line) | ({last_rated} if line is newest else set())
        lines = (
            standings.line_of(history, generation) for generation in sorted(met - found.keys())
        )
        return [x for x in lines if x and x.get("rated_readouts") == readouts]

    line = newest
    while older := new_opponents(line):
        line = found[older[0]["generation"]] = older[0]
    waiting = collections.deque(found.values())
    while waiting and len(found) < _MAX_GENERATIONS:
        lines = new_opponents(waiting.popleft())
        found |= {x["generation"]: x for x in lines}
        waiting += lines
    return list(found.values())


def _generations_met(line: Metrics) -> set[int]:
    return {match["opponent"] for match in line["matches"] if isinstance(match["opponent"], int)}
