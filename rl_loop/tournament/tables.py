"""A tournament's results as text."""

from collections.abc import Sequence

from tabulate import tabulate

from minigo.match.score import Rating, Score
from rl_loop.evaluation.scale import GNU_GO
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.tournament import Tournament

_MAX_COLUMNS = 16  # A wider cross-table would wrap, so each player's scores are listed instead.


def standings(tournament: Tournament, players: Sequence[Contestant]) -> str:
    """The players from the strongest down, and then their scores against each opponent."""
    ranked = _ranked(tournament, players)
    named = {player.key for player in players}
    met = [x for x in tournament.field if x.key not in named and _has_met(tournament, x, named)]
    everybody = [player for player, _ in (*ranked, *_ranked(tournament, met))]
    caption = "Wins and losses of each row's player"
    if len(everybody) > _MAX_COLUMNS:
        scores = _score_lists(tournament, everybody, len(ranked))
    else:
        scores = _cross_table(tournament, everybody)
    return f"{_rating_table(tournament, ranked)}\n\n{caption}:\n\n{scores}"


def _ranked(
    tournament: Tournament, players: Sequence[Contestant]
) -> list[tuple[Contestant, Rating]]:
    rated = zip(players, tournament.ratings(players), strict=True)
    return sorted(rated, key=lambda pair: -pair[1].elo)


def _has_met(tournament: Tournament, player: Contestant, keys: set[str]) -> bool:
    return any(tournament.ledger.score(player.key, key).games for key in keys)


def _rating_table(tournament: Tournament, ranked: list[tuple[Contestant, Rating]]) -> str:
    gnu_go = tournament.scale and tournament.scale.landmark(GNU_GO)
    rows = []
    for number, (player, rating) in enumerate(ranked, 1):
        interval = f"{rating.elo_low:.0f} to {rating.elo_high:.0f}"
        row = {
            "": str(number),
            "Player": player.name,
            "Rating": f"{rating.elo:.0f}",
            "95% interval": "fixed" if tournament.is_fixed(player) else interval,
            "Games": f"{tournament.games_of(player):,}",
        }
        if gnu_go:
            row["Expected against GNU Go"] = f"{gnu_go.expected_score(rating)[0]:.0%}"
        rows.append(row)
    return _aligned([list(rows[0]), *(list(row.values()) for row in rows)])


def _cross_table(tournament: Tournament, players: Sequence[Contestant]) -> str:
    rows = [["", "Player", *(str(number) for number in range(1, len(players) + 1))]]
    for number, player in enumerate(players, 1):
        scores = _scores(tournament, player, players)
        rows.append([str(number), player.name, *(str(x) if x.games else "." for x in scores)])
    return _aligned(rows)


def _score_lists(tournament: Tournament, players: Sequence[Contestant], named: int) -> str:
    lines = []
    for number, player in enumerate(players, 1):
        scores = enumerate(_scores(tournament, player, players), 1)
        listed = ", ".join(f"{score} against {other}" for other, score in scores if score.games)
        lines.append(f"{number:3}  {listed if number <= named else f'is {player.name}'}")
    return "\n".join(lines)


def _scores(
    tournament: Tournament, player: Contestant, others: Sequence[Contestant]
) -> list[Score]:
    return [tournament.ledger.score(player.key, other.key) for other in others]


def _aligned(rows: list[list[str]]) -> str:
    """The first row is the heading, and the second column holds names."""
    sides = ["left" if column == 1 else "right" for column in range(len(rows[0]))]
    return tabulate(rows, "firstrow", "plain", colalign=sides, disable_numparse=True)
