"""Turns an experiment's trials and its tournament into rows of figures, and those into a report."""

import collections
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from tabulate import tabulate

from rl_loop.experiment import differences
from rl_loop.experiment.trials import Record
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.tournament import Question, Tournament

Row = dict[str, Any]  # as in `--json`

_LOSSES = ("policy_loss", "value_loss", "ownership_loss")
_SPEEDS = {
    "examples_per_second": "Trained a second",
    "evaluations_per_second": "Evaluated a second",
}
_SCALE_MARGIN = 60  # Heights on the scale matter less than the differences.
_UNEQUAL_CPU = 1.1


class Arm(NamedTuple):
    """One variant, and what came of each of its seeds."""

    name: str
    changes: dict[str, tuple[str | None, str | None]]  # the baseline's text and this one's, by flag
    players: list[Contestant]
    records: list[Record]

    def figure(self, key: str) -> list[float]:
        return [record.figures[key] for record in self.records if key in record.figures]

    def mean_weights(self, sign: int = 1) -> collections.Counter[str]:
        weights: Any = collections.Counter()
        for player in self.players:
            weights[player.key] += sign / len(self.players)
        return weights


def questions(arms: Sequence[Arm], tournament: Tournament, margin: float) -> list[Question]:
    keys = dict.fromkeys(player.key for arm in arms for player in arm.players)
    found = [Question(tournament.lead_over_mean(key), margin) for key in keys]
    if tournament.scale:
        found.append(Question(arms[0].mean_weights(), max(margin, _SCALE_MARGIN)))
    return found


def rows(arms: Sequence[Arm], tournament: Tournament, is_frozen: bool) -> list[Row]:
    """The first arm is the baseline, and differs from itself by nothing."""
    baseline, fit, found = arms[0], tournament.fit(), []
    baseline_ratings = [rating.elo for rating in tournament.ratings(baseline.players)]
    for arm in arms:
        ratings = [rating.elo for rating in tournament.ratings(arm.players)]
        lead = differences.Difference(0.0, 0.0, 0.0)
        if arm is not baseline:
            weights = arm.mean_weights()
            weights.update(baseline.mean_weights(-1))
            lead = differences.in_elo(ratings, baseline_ratings, float(fit.margins([weights])[0]))
        row = {
            "name": arm.name,
            "elo": round(lead.mean, 1),
            "elo_low": round(lead.low, 1),
            "elo_high": round(lead.high, 1),
            "verdict": "baseline" if arm is baseline else lead.verdict,
            "flags": {name: value for name, (_, value) in arm.changes.items()},
            "ratings": [round(rating, 1) for rating in ratings],
            "cpu_seconds": round(statistics.fmean(x.cpu_seconds for x in arm.records), 1),
        }
        if is_frozen:
            row |= _frozen_figures(arm, baseline)
        else:
            row["games"] = round(statistics.fmean(arm.figure("games")))
        found.append(row)
    return found


def _frozen_figures(arm: Arm, baseline: Arm) -> Row:
    row = {
        key: statistics.fmean(arm.figure(key)) for key in (*_LOSSES, *_SPEEDS) if arm.figure(key)
    }
    if arm is not baseline and len(arm.records) > 1:
        for key in _LOSSES:
            change = differences.between(arm.figure(key), baseline.figure(key))
            names = (f"{key}_change", f"{key}_change_low", f"{key}_change_high")
            row |= dict(zip(names, change, strict=True))
    return row


def report(arms: Sequence[Arm], found: Sequence[Row], method: str) -> str:
    """`method` is a sentence on what was run and played."""
    is_frozen = "games" not in found[0]
    parts = [method, "\n".join(map(_describe_variant, range(1, len(arms) + 1), arms))]
    parts.append(_table([_strength_cells(row) for row in found]))
    if is_frozen:
        parts.append(_table([_frozen_cells(row) for row in found]))
    notes = ["Level means that the interval includes 0. More --seeds narrow it."]
    if len(arms[0].records) == 1:
        notes.append(
            "One seed shows no spread, so the intervals assume a deviation of "
            f"{differences.ASSUMED_ELO_STDDEV:.0f} Elo between seeds."
        )
    if not (is_frozen or all(min(arm.figure("games")) for arm in arms)):
        notes.append("Some trials ended before their first game; give them more --minutes.")
    used = [row["cpu_seconds"] for row in found]
    if not is_frozen and max(used) > _UNEQUAL_CPU * min(used):
        notes.append(
            "The variants used unequal CPU time: one left cores idle, or the machine was busy."
        )
    return "\n\n".join([*parts, "\n".join(notes)])


def _describe_variant(number: int, arm: Arm) -> str:
    if number == 1:
        return f"1  The baseline: {arm.name}"
    phrases = [
        f"--{name}={new or ''} instead of {old or 'none'}"
        for name, (old, new) in arm.changes.items()
    ]
    return f"{number}  {', '.join(phrases) or 'No flag differs from the baseline'}"


def _strength_cells(row: Row) -> dict[str, str]:
    is_baseline = row["verdict"] == "baseline"
    cells = {
        "Verdict": row["verdict"],
        "Elo (95%)": ""
        if is_baseline
        else "{elo:+.0f} ({elo_low:+.0f} to {elo_high:+.0f})".format(**row),
        "Rating of each seed": " ".join(f"{rating:.0f}" for rating in row["ratings"]),
        "CPU seconds": f"{row['cpu_seconds']:,.0f}",
    }
    return cells | ({"Games": f"{row['games']:,}"} if "games" in row else {})


def _frozen_cells(row: Row) -> dict[str, str]:
    cells = {}
    for key in _LOSSES:
        text = f"{row[key]:.3f}"
        if (change := row.get(f"{key}_change")) is not None:
            text += f" ({change:+.3f} ±{row[f'{key}_change_high'] - change:.3f})"
        cells[f"Held-out {key.removesuffix('_loss')}"] = text
    return cells | {title: f"{row[key]:,.0f}" for key, title in _SPEEDS.items() if key in row}


def _table(cells: list[dict[str, str]]) -> str:
    numbered = [{"": str(number), **row} for number, row in enumerate(cells, 1)]
    return tabulate(numbered, "keys", "plain", disable_numparse=True)
