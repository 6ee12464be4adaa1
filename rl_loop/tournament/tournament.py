"""A tournament that always plays the games that tell most, until it knows what it was asked."""

import collections
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from minigo.config import MatchConfig
from minigo.match.score import Rating, Score, expected_share
from rl_loop.evaluation.fit import Fit
from rl_loop.evaluation.players import game_cost
from rl_loop.evaluation.scale import Scale
from rl_loop.tournament import bouts
from rl_loop.tournament.bouts import Bout
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger
from rl_loop.tournament.venues import Venue

Weights = Mapping[str, float]  # a weighted sum of ratings, by the players' keys

_MIDDLE = ""  # The key of no player: every rating is believed to lie around it.
_BELIEF_STDDEV = 1000.0
_FIRST_BOUT = 8  # games, for a player whose level is still unknown
_NEIGHBOURS = 8  # A player's possible opponents are so many on each side of it.
# Once one side has this much of so many games, more of them would hardly narrow their gap.
_SWEEP_SHARE, _SWEEP_GAMES = 0.97, 64


class Question(NamedTuple):
    """A sum of ratings that is to be known to within `margin`."""

    weights: Weights
    margin: float


class Tournament:
    """Some players, the reference players if there is a scale, and their scores so far.

    With a scale, ratings are on it. Without one, they are leads over the players' mean.
    """

    def __init__(
        self, players: Sequence[Contestant], match: MatchConfig, scale: Scale | None, ledger: Ledger
    ) -> None:
        self.scale = scale
        self.ledger = ledger
        self._match = match
        self._named = list(dict.fromkeys(player.key for player in players))
        self._known = {_MIDDLE: 0.0}
        self._field: dict[str, Contestant] = {}
        if scale:
            for reference in scale.references:
                contestant = Contestant.of_reference(reference)
                self._field[contestant.key] = contestant
                self._known[contestant.key] = reference.rating
            self._known[_MIDDLE] = float(np.median(list(scale.ratings.values())))
            self._known |= {landmark.name: landmark.rating for landmark in scale.landmarks}
        self._field |= {player.key: player for player in reversed(players)}
        self._costs = {key: contestant.cost for key, contestant in self._field.items()}
        self._unknown = [key for key in self._named if key not in self._known]
        self._begun: list[Bout] = []  # whose outcomes have not come yet

    @property
    def field(self) -> list[Contestant]:
        return list(self._field.values())

    def is_fixed(self, player: Contestant) -> bool:
        return player.key in self._known

    def games_of(self, player: Contestant) -> int:
        return sum(self.ledger.score(player.key, other).games for other in self._field)

    def lead_over_mean(self, key: str) -> Weights:
        return {other: (other == key) - 1 / len(self._named) for other in self._named}

    def rating_weights(self, key: str) -> Weights:
        return {key: 1.0} if self.scale else self.lead_over_mean(key)

    def ratings(self, players: Sequence[Contestant]) -> list[Rating]:
        fit = self.fit()
        return [self._rating(player.key, fit) for player in players]

    def ratings_within(self, margin: float) -> list[Question]:
        return [Question(self.rating_weights(key), margin) for key in self._unknown]

    def fit(self) -> Fit[str]:
        return self._fit(self.ledger.matches_among(set(self._field)))

    def play(
        self,
        questions: Sequence[Question],
        venue: Venue,
        rng: np.random.Generator,
        *,
        max_games: int,
        on_games: Callable[[int], None] = lambda count: None,
    ) -> None:
        """Plays until all is answered, or until games cannot help or exceed `max_games` each."""
        self._begun = []
        while True:
            before = self.ledger.bouts
            for bout, outcome in venue.play(self._bouts(questions, rng, max_games)):
                self._begun.pop(0)
                self.ledger.record(bout, outcome)
                on_games(outcome.score.games)
            if self.ledger.bouts == before:
                return

    def _rating(self, key: str, fit: Fit[str]) -> Rating:
        if self.scale and (landmark := self.scale.landmark(key)):
            elo, margin = landmark.rating, landmark.margin
            return Rating(elo, elo - margin, elo + margin)
        return fit.estimate(self.rating_weights(key))

    def _fit(self, matches: Sequence[tuple[str, str, Score]]) -> Fit[str]:
        links = [(key, _MIDDLE) for key in self._unknown]
        return Fit(
            self._unknown, matches, known=self._known, links=links, link_stddev=_BELIEF_STDDEV
        )

    def _bouts(
        self, questions: Sequence[Question], rng: np.random.Generator, max_games: int
    ) -> Iterator[Bout]:
        """Ends once the bouts that have begun are expected to be enough."""
        while True:
            matches = self._matches_foreseen()
            choice = self._most_telling(questions, matches, max_games)
            choice = choice or self._unmet_neighbours(matches, max_games)
            if choice is None:
                return
            first, second, games = choice
            self._begun.append(
                Bout.of(self._field[first], self._field[second], games, self._match, rng)
            )
            yield self._begun[-1]

    def _matches_foreseen(self) -> list[tuple[str, str, Score]]:
        """Those that were played, and those that have begun with the scores that are expected."""
        matches = self.ledger.matches_among(set(self._field))
        fit = self._fit(matches)
        for first, second, match, _ in self._begun:
            games = match.num_evaluation_games
            lead = fit.elo(first.key) - fit.elo(second.key)
            wins = round(games * expected_share(lead))
            matches.append((first.key, second.key, Score(wins, games - wins, 0)))
        return matches

    def _most_telling(
        self, questions: Sequence[Question], matches: list[tuple[str, str, Score]], max_games: int
    ) -> tuple[str, str, int] | None:
        """The pair whose games narrow the open questions most for their cost, and how many."""
        fit, played = self._fit(matches), _games_by_player(matches)
        margins = fit.margins([question.weights for question in questions])
        still_open = [
            x.weights for x, now in zip(questions, margins, strict=True) if now > x.margin
        ]
        sizes = {pair: self._size(pair, played, max_games) for pair in self._possible_pairs(fit)}
        pairs = [pair for pair, games in sizes.items() if games > 0]
        if not (still_open and pairs):
            return None
        games = np.array([sizes[pair] for pair in pairs])
        narrowing = fit.narrowing(pairs, games.tolist(), still_open)
        # At a lower rate than this, all the games that are allowed would change little.
        helps = narrowing.max(axis=1) / games > 0.25 / max_games
        costs = games * np.array([game_cost(self._costs[x] + self._costs[y]) for x, y in pairs])
        best = int(np.argmax(helps * narrowing.sum(axis=1) / costs))
        return (*pairs[best], int(games[best])) if helps[best] else None

    def _unmet_neighbours(
        self, matches: list[tuple[str, str, Score]], max_games: int
    ) -> tuple[str, str, int] | None:
        """Whoever names players wants to see them meet, even where others could tell more."""
        met = {frozenset((first, second)) for first, second, _ in matches}
        played = _games_by_player(matches)
        for pair in itertools.pairwise(self._ranked(self._named, self._fit(matches))):
            games = min(_FIRST_BOUT, self._size(pair, played, max_games))
            if frozenset(pair) not in met and games > 0:
                return (*pair, games)
        return None

    def _possible_pairs(self, fit: Fit[str]) -> list[tuple[str, str]]:
        ranked = self._ranked(list(self._field), fit)
        near = (
            (first, second)
            for place, first in enumerate(ranked)
            for second in ranked[place + 1 : place + 1 + _NEIGHBOURS]
        )
        # In a crowd of players, those of known rating may all be further away than that.
        known = [key for key in ranked if key in self._known]
        pairs = [pair for pair in near if self._known.keys().isdisjoint(pair)]
        pairs += itertools.product(self._unknown, known)
        return self._without_sweeps(pairs, fit)

    def _without_sweeps(self, pairs: list[tuple[str, str]], fit: Fit[str]) -> list[tuple[str, str]]:
        """Whoever has swept a player would sweep weaker ones too, and the other way round."""
        floors = dict.fromkeys(self._field, -math.inf)
        ceilings = dict.fromkeys(self._field, math.inf)
        for first, second, score in self.ledger.matches_among(set(self._field)):
            if _is_swept(score):
                winner, loser = (first, second) if score.wins > score.losses else (second, first)
                floors[winner] = max(floors[winner], fit.elo(loser))
                ceilings[loser] = min(ceilings[loser], fit.elo(winner))

        def is_within_reach(player: str, opponent: str) -> bool:
            return floors[player] < fit.elo(opponent) < ceilings[player]

        return [(x, y) for x, y in pairs if is_within_reach(x, y) and is_within_reach(y, x)]

    def _ranked(self, keys: list[str], fit: Fit[str]) -> list[str]:
        return sorted(keys, key=fit.elo, reverse=True)

    def _size(self, pair: tuple[str, str], played: Mapping[str, int], max_games: int) -> int:
        """Bouts grow with what is known of their players, so that few games go on bad guesses."""
        counts = [played[key] for key in pair if key not in self._known]
        first, second = (self._field[key] for key in pair)
        games = min(
            bouts.full_size(first, second, self._match),
            max(_FIRST_BOUT, min(counts, default=0) // 2),
            max_games - max(counts, default=0),
        )
        return 2 * math.floor(games / 2)


def _games_by_player(matches: Sequence[tuple[str, str, Score]]) -> collections.Counter[str]:
    played: collections.Counter[str] = collections.Counter()
    for first, second, score in matches:
        played.update({first: score.games, second: score.games})
    return played


def _is_swept(score: Score) -> bool:
    most = max(score.points, score.flipped.points)
    return score.games >= _SWEEP_GAMES and most >= _SWEEP_SHARE * score.games
