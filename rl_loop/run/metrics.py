"""One line of a run's `metrics.jsonl`. docs/formats.md says what each key means."""

from collections.abc import Mapping
from typing import TypedDict, cast

from minigo.match.score import Score
from rl_loop.run.checked import Amount, Count, Figure, Share


class MatchResult(TypedDict):
    """A generation's score against one opponent."""

    opponent: Count | str  # an earlier generation, `random`, a reference player or an anchor
    wins: Count
    losses: Count
    draws: Count


class BoardMetrics(TypedDict, total=False):
    """What is known of one generation on one board size. Keys that do not apply are absent."""

    # Totals for the run.
    games: Count
    positions: Count
    evaluations: Count
    evaluation_seconds: Amount
    # Training.
    window: Count
    holdout_loss: Figure
    holdout_policy_loss: Figure
    holdout_value_loss: Figure
    holdout_ownership_loss: Figure
    holdout_score_error: Figure
    holdout_extra_loss: Figure
    # The generation's games.
    game_length: Amount
    black_win_share: Share
    short_game_share: Share
    duplicate_share: Share
    first_moves: list[Count]
    # Its rating.
    matches: list[MatchResult]
    reference_matches: list[MatchResult]
    rated_readouts: Count
    scale: str
    rating: Figure
    rating_low: Figure
    rating_high: Figure
    elo: Figure
    elo_low: Figure
    elo_high: Figure


class Metrics(BoardMetrics, total=False):
    """What is known of one generation.

    With several boards, the rating and the first moves are those of the run's `--board_size`, and
    the other figures pool all boards.
    """

    # Totals for the run.
    generation: Count
    seconds: Amount
    training_seconds: Amount
    intake_seconds: Amount
    waiting_seconds: Amount
    anchor_seconds: Amount
    # Training.
    step: Count
    examples: Count
    learning_rate: Amount
    trunk_layers: Count
    conv_width: Count
    num_readouts: Count
    loss: Figure
    policy_loss: Figure
    value_loss: Figure
    ownership_loss: Figure
    score_error: Figure
    extra_loss: Figure
    # The generation's games.
    resign_threshold: Figure
    resigned_share: Share
    played_out_games: Count
    false_resign_share: Share
    # Its other matches.
    anchor_matches: list[MatchResult]
    promoted: bool
    # In a run with `--board_sizes`: its `--board_size`, and each board of the mix by its size.
    board_size: Count
    boards: dict[str, BoardMetrics]


def numbers(line: BoardMetrics) -> dict[str, float]:
    """A line's plain numbers, for code that works out which keys it wants."""
    return {key: value for key, value in line.items() if isinstance(value, int | float)}


def named(figures: Mapping[str, float], form: str = "{}") -> Metrics:
    """The reverse of `numbers`, with each name put into `form`."""
    return cast(Metrics, {form.format(name): value for name, value in figures.items()})


def match_result(opponent: int | str, score: Score) -> MatchResult:
    return {"opponent": opponent, "wins": score.wins, "losses": score.losses, "draws": score.draws}
