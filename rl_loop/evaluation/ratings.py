"""The rating of the newest in a line of players, such as a run's generations."""

import itertools
from collections.abc import Mapping, Sequence

from minigo.match.score import Z_95, Rating, Score
from rl_loop.evaluation.fit import Fit, Name

__all__ = ["Z_95", "Name", "rate_among", "rate_last"]


def rate_among(matches: Sequence[tuple[float, Score]]) -> Rating:
    """A player's rating from its scores against opponents of known ratings, the newest last."""
    player, newest = -1, len(matches) - 1
    return Fit(
        [player],
        [(player, opponent, score) for opponent, (_, score) in enumerate(matches)],
        known={opponent: elo for opponent, (elo, _) in enumerate(matches)},
        links=[(player, newest)],
    ).rating(player)


def rate_last(
    players: Sequence[Name],
    matches: Sequence[tuple[Name, Name, Score]],
    known: Mapping[Name, float] | None = None,
) -> Rating:
    """The last player's lead over the first, by a fit of all matches at once.

    `players` go from oldest to newest. Other opponents must have a `known` lead over the first.
    """
    return Fit(
        players[1:],
        matches,
        known={**(known or {}), players[0]: 0.0},
        links=itertools.pairwise(players),
    ).rating(players[-1])
