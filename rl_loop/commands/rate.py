"""Plays a tournament until each player's rating is known, and prints a table and a cross-table.

A PLAYER is any that `evaluate` takes, or a folder of models. A run that is named alone stands for
up to twelve of its generations, and among others for its newest. On 9x9, 13x13 and 19x19, ratings
are on fixed scales where GNU Go at level 10 has 1800. With --eval_sgf_dir it can be stopped and
extended.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flags.settings import Settings, fields_of
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from rl_loop import console
from rl_loop.commands import match_settings
from rl_loop.evaluation import scale
from rl_loop.tournament import entries, tables
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger
from rl_loop.tournament.tournament import Question, Tournament

ARGUMENTS = "PLAYER..."
FLAGS = (
    "rating_margin",
    "max_games",
    "eval_sgf_dir",
    *(name for name in fields_of(MatchConfig, SearchConfig) if name != "num_evaluation_games"),
    *match_settings.VENUE_FLAGS,
)
MAIN_FLAGS = (
    "num_readouts",
    "rating_margin",
    "max_games",
    "eval_sgf_dir",
    "board_size",
    "workers",
    "ray_address",
    "use_gpu",
    "custom",
    "preset",
    "json",
)


def run(settings: Settings) -> dict[str, Any]:
    if not settings.positional:
        raise InputError("name some players, as in `minigo rate runs/9x9 bundled`")
    match_settings.require_workers(settings)
    search = settings.build(SearchConfig)
    players = entries.contestants(settings.positional, search)
    networks = {player.name: player.model.config for player in players if player.model}
    size = match_settings.board_size(settings, networks)
    match = settings.build(MatchConfig, board_size=size, num_evaluation_games=0)
    fixed_scale = scale.for_match(match)
    if fixed_scale is None and len({player.key for player in players}) < 2:
        raise InputError(
            f"these games on {size}x{size} have no reference players; name two different players"
        )

    ledger = Ledger(match, settings.path("eval_sgf_dir"))
    tournament = Tournament(players, match, fixed_scale, ledger)
    try:
        play(tournament, tournament.ratings_within(settings.rating_margin), settings)
    except KeyboardInterrupt:
        _tell(tournament, players, settings)  # The games so far still say something.
        raise
    _tell(tournament, players, settings)
    return _result(tournament, players)


def play(tournament: Tournament, questions: Sequence[Question], settings: Settings) -> None:
    """Holds the tournament where the flags say, behind a progress bar."""
    rng = np.random.default_rng([settings.seed, tournament.ledger.bouts] if settings.seed else None)
    with (
        match_settings.venue(settings, match_settings.equipment(settings)) as venue,
        console.progress_bar(None, unit=" games") as bar,
    ):

        def show(games: int) -> None:
            widest = tournament.fit().margins([each.weights for each in questions]).max(initial=0)
            bar.set_description_str(f"Widest interval ±{widest:.0f}", refresh=False)
            bar.update(games)

        tournament.play(questions, venue, rng, max_games=settings.max_games, on_games=show)


def _tell(tournament: Tournament, players: Sequence[Contestant], settings: Settings) -> None:
    zero = "There are no reference players for such games, so 0 is the mean of these players."
    if tournament.scale:
        zero = f"On the {tournament.scale.name} scale, GNU Go at level 10 has 1800."
    console.say(tables.standings(tournament, players))
    console.say(f"\n{zero} Models search {settings.num_readouts} readouts a move.")
    open_ended = [
        player
        for player, rating in zip(players, tournament.ratings(players), strict=True)
        if rating.elo_high - rating.elo > settings.rating_margin and not tournament.is_fixed(player)
    ]
    if open_ended:
        console.say(
            f"{len(open_ended)} of the intervals are wider than ±{settings.rating_margin:g}. That "
            "is so after a stop, at --max_games, or for a player far from all its opponents."
        )


def _result(tournament: Tournament, players: Sequence[Contestant]) -> dict[str, Any]:
    names = {player.key: player.name for player in tournament.field}
    matches = tournament.ledger.matches_among(set(names))
    return {
        "scale": tournament.scale.name if tournament.scale else "mean",
        "games": sum(score.games for *_, score in matches),
        "rows": [
            {
                "name": player.name,
                "rating": round(rating.elo, 1),
                "rating_low": round(rating.elo_low, 1),
                "rating_high": round(rating.elo_high, 1),
                "games": tournament.games_of(player),
            }
            for player, rating in zip(players, tournament.ratings(players), strict=True)
        ],
        "matches": [
            {"first": names[first], "second": names[second], **score._asdict()}
            for first, second, score in matches
        ],
    }
