"""One line of a run's `metrics.jsonl`. docs/formats.md says what each key means."""

from collections.abc import Mapping
from typing import TypedDict, cast

from minigo.match.score import Score


class MatchResult(TypedDict):
    """A generation's score against one opponent."""

    opponent: int | str  # an earlier generation, `random` or an anchor
    wins: int
    losses: int
    draws: int


class Metrics(TypedDict, total=False):
    """What is known of one generation. Keys that do not apply to it are absent."""

    # Totals for the run.
    generation: int
    games: int
    positions: int
    evaluations: int
    seconds: float
    training_seconds: float
    intake_seconds: float
    waiting_seconds: float
    evaluation_seconds: float
    anchor_seconds: float
    # Training.
    step: int
    examples: int
    learning_rate: float
    window: int
    trunk_layers: int
    conv_width: int
    num_readouts: int
    loss: float
    policy_loss: float
    value_loss: float
    ownership_loss: float
    score_error: float
    extra_loss: float
    holdout_loss: float
    holdout_policy_loss: float
    holdout_value_loss: float
    holdout_ownership_loss: float
    holdout_score_error: float
    holdout_extra_loss: float
    # The generation's games.
    game_length: float
    black_win_share: float
    short_game_share: float
    duplicate_share: float
    first_moves: list[int]
    resign_threshold: float
    resigned_share: float
    played_out_games: int
    false_resign_share: float
    # Its rating.
    matches: list[MatchResult]
    anchor_matches: list[MatchResult]
    elo: float
    elo_low: float
    elo_high: float
    promoted: bool


def numbers(line: Metrics) -> dict[str, float]:
    """A line's plain numbers, for code that works out which keys it wants."""
    return {key: value for key, value in line.items() if isinstance(value, int | float)}


def named(figures: Mapping[str, float], form: str = "{}") -> Metrics:
    """The reverse of `numbers`, with each name put into `form`."""
    return cast(Metrics, {form.format(name): value for name, value in figures.items()})


def match_result(opponent: int | str, score: Score) -> MatchResult:
    return {"opponent": opponent, "wins": score.wins, "losses": score.losses, "draws": score.draws}
