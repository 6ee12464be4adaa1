"""Decides whom a new generation plays, and when it has played enough. It plays no game itself."""

import bisect
import math
from collections.abc import Callable, Iterator

from minigo.match.score import Score, match_rating
from rl_loop.config import RatingConfig
from rl_loop.evaluation import standings, trend
from rl_loop.evaluation.placing import Placing
from rl_loop.evaluation.scale import Scale
from rl_loop.evaluation.standings import RANDOM, Opponent
from rl_loop.run import metrics
from rl_loop.run.metrics import Metrics

# Half the width of the intervals that are narrow enough.
_RATING_MARGIN = 55
_GAIN_MARGIN = 30  # or half the gain, if that is more
_LOST_MARGIN = 500  # Above this, most opponents would win or lose every game.
_MAX_GAMES = 1000  # Far past the reference players, no number of them narrows a rating enough.


def _half_as_old(history: list[Metrics], line: Metrics) -> Iterator[int]:
    """The generations that count as half a line's age, the best opponents first.

    Those are the rated ones, since games against them tell a rating too, from the middle outwards.
    """
    older = trend.half_as_old(history, line)
    start, end = (
        bisect.bisect_right(history, generation, key=lambda x: x["generation"])
        for generation in (older.stop, older.start)
    )
    rated = list(standings.rated_backwards(history[start:end]))
    rated.sort(key=lambda x: abs(x["seconds"] - line["seconds"] / 2))
    yield from (x["generation"] for x in rated)
    yield from older


class Matchmaker:
    """The matches of one generation. It adds their scores to that generation's `line`.

    `has_model` says whether an earlier generation can still play, and `cost` what a game against
    an opponent costs, in any unit.
    """

    def __init__(
        self,
        history: list[Metrics],
        line: Metrics,
        config: RatingConfig,
        scale: Scale | None,
        *,
        has_model: Callable[[int], bool],
        cost: Callable[[Opponent], float],
    ) -> None:
        self._history = [*history, line]
        self._line = line
        self._config = config
        self._scale = scale
        self._has_model = has_model
        self._cost = cost
        self._last_rated = standings.last_rated(history)
        self._previous = self._last_rated["generation"] if self._last_rated else 0
        self._half_as_old = next(filter(has_model, _half_as_old(history, line)), None)
        self._full = config.match.num_evaluation_games
        self._short = 2 * math.ceil(self._full / 8)

    def fewest_games(self) -> int:
        """About as many as `required` asks for."""
        return sum(self._first_matches().values()) + (2 * self._short if self._scale else 0)

    def required(self, is_final: bool) -> Iterator[tuple[Opponent, int]]:
        """The opponents and games that any rating needs. A gate's match is the first."""
        yield from self._first_matches().items()
        if self._scale:
            for match in list(self._line["matches"]):
                score = Score.of(match)
                # A short match is now and then lost by chance, which must not raise an alarm.
                if match_rating(score).elo_high < 0 and score.games < self._full:
                    yield match["opponent"], self._full - score.games
            yield from self._placing_matches(self._scale, is_final)

    def optional(self, is_final: bool) -> Iterator[tuple[Opponent, int]]:
        """Further matches, for the rating and the gain in turn, until both are known."""
        while self._games() < _MAX_GAMES:
            games = min(self._full, max(self._short, 2 * (self._games() // 4)))
            older = self._half_as_old if self._is_gain_open() else None
            # A run's last rating is the one that is quoted, so it has the first claim on the time.
            is_ratings_turn = (
                older is None or is_final or 2 * self._games_against(older) >= self._games()
            )
            if self._scale and is_ratings_turn and (placing := self._open_placing(self._scale)):
                yield placing.best_opponent(self._costs(self._scale), games), games
            elif older is not None:
                yield older, games
            else:
                return

    def record(self, opponent: Opponent, score: Score) -> None:
        is_own = isinstance(opponent, int) or opponent == RANDOM
        matches = self._line["matches"] if is_own else self._line["reference_matches"]
        for place, match in enumerate(matches):
            if match["opponent"] == opponent:
                matches[place] = metrics.match_result(opponent, score.plus(Score.of(match)))
                return
        matches.append(metrics.match_result(opponent, score))

    def ratings(self) -> Metrics:
        """The keys that the line gets from its matches."""
        if self._scale is None:
            return metrics.named(standings.rating_of_newest(self._history)._asdict())
        rating = Placing(self._history, self._scale).rating()
        figures = self._scale.above_random(rating)._asdict()
        figures |= {"rating": rating.elo, "rating_low": rating.elo_low}
        figures |= {"rating_high": rating.elo_high}
        return metrics.named({key: round(value, 1) for key, value in figures.items()})

    def _first_matches(self) -> dict[Opponent, int]:
        matches: dict[Opponent, int] = {}
        is_gated = self._config.gating_win_rate > 0
        main = standings.champion(self._history[:-1]) if is_gated else self._previous
        if (is_gated or not self._scale) and self._has_model(main):
            matches[main] = self._full
        # Neighbours differ by less than a match can show, and a chain of such matches drifts.
        if self._half_as_old is not None:
            matches.setdefault(self._half_as_old, self._short if self._scale else self._full)
        if not (self._scale and matches):
            # Once `random` is swept, more games say nothing. One pair would show a collapse.
            is_swept = self._last_rated and Score.of(self._last_rated["matches"][-1]).losses == 0
            matches[RANDOM] = 2 if is_swept or self._scale else 2 * math.ceil(self._full / 4)
        return matches

    def _placing_matches(self, scale: Scale, is_final: bool) -> Iterator[tuple[Opponent, int]]:
        """Two short matches. But while its level is unknown, it tries one pair at a time.

        A run's last generation may search for three times as long, whatever that costs.
        """
        usual, played = 2 * self._short, 0
        while played < (3 * usual if is_final else usual):
            placing = Placing(self._history, scale)
            if placing.margin() > _LOST_MARGIN:
                games = 2
            elif played < usual:
                games = min(usual - played, self._short)
            else:
                return
            yield placing.best_opponent(self._costs(scale), games), games
            played += games

    def _costs(self, scale: Scale) -> dict[Opponent, float]:
        """Of a game against each possible opponent."""
        own = [x for x in (self._previous, self._half_as_old) if x and self._has_model(x)]
        opponents: list[Opponent] = [*scale.ratings, *own]
        return {opponent: self._cost(opponent) for opponent in opponents}

    def _games(self) -> int:
        return standings.games_for_rating(self._line)

    def _games_against(self, opponent: int) -> int:
        return sum(Score.of(x).games for x in self._line["matches"] if x["opponent"] == opponent)

    def _open_placing(self, scale: Scale) -> Placing | None:
        """None once the rating is known well enough."""
        placing = Placing(self._history, scale)
        return placing if placing.margin() > _RATING_MARGIN else None

    def _is_gain_open(self) -> bool:
        """This goes by the interval's width. Stopping at a verdict would favour lucky ones."""
        if (gain := trend.gain(self._history)) is None:
            return False
        elo, low, high = gain.lead
        towards_level = elo - low if elo > 0 else high - elo  # The other side decides nothing.
        return towards_level > max(_GAIN_MARGIN, abs(elo) / 2)
