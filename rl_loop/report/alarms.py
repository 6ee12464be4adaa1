"""Signs that a run has gone wrong without failing. Each is read off the run's newest metrics.

A check returns what it found, or None. The thresholds lie far from what default runs show.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from minigo.match.score import Score, match_rating
from rl_loop.evaluation import standings
from rl_loop.run import metrics
from rl_loop.run.metrics import Metrics

_IN_A_ROW = 3  # generations, for figures that are noisy in one
_LEAST_GAMES = 20
_SHORT_GAMES = 0.25
_ONE_COLOUR = 0.9
_DUPLICATES = 0.25
_LOSS_GAPS = {"value": 0.12, "policy": 0.3}  # nats
_FALL_ELO = 50
# A healthy run scores over 60% against half its age. Fewer games could not tell that from 50%.
_STALL_GAMES, _STALL_SCORE = 500, 0.54
_FALSE_RESIGNATIONS = 0.15
_STARVED_SECONDS, _STARVED_SHARE = 60, 0.8


class Alarm(NamedTuple):
    """A check that has found something."""

    name: str
    finding: str
    advice: str  # the likely cause, and the flag to try

    def __str__(self) -> str:
        return f"ALARM, {self.name}: {self.finding}. {self.advice}"


def _fresh_games(history: list[Metrics]) -> int:
    return history[-1]["games"] - (history[-2]["games"] if len(history) > 1 else 0)


def _early_passes(history: list[Metrics]) -> str | None:
    share = history[-1].get("short_game_share", 0)
    if share > _SHORT_GAMES and _fresh_games(history) >= _LEAST_GAMES:
        return f"{share:.0%} of the newest games ended before a third of the board was played"
    return None


def _one_colour(history: list[Metrics]) -> str | None:
    recent = history[-_IN_A_ROW:]
    black = [line.get("black_win_share", 0.5) for line in recent]
    for colour, shares in (("Black", black), ("White", [1 - share for share in black])):
        if len(recent) == _IN_A_ROW and min(shares) > _ONE_COLOUR:
            return f"{colour} won {sum(shares) / len(shares):.0%} of the last generations' games"
    return None


def _duplicates(history: list[Metrics]) -> str | None:
    share = history[-1].get("duplicate_share", 0)
    if share > _DUPLICATES and _fresh_games(history) >= _LEAST_GAMES:
        return f"{share:.0%} of the newest games repeat another, move for move"
    return None


def _overfitting(history: list[Metrics]) -> str | None:
    for head, limit in _LOSS_GAPS.items():
        trained, held_out = f"{head}_loss", f"holdout_{head}_loss"
        recent = map(metrics.numbers, history[-_IN_A_ROW:])
        gaps = [
            line[held_out] - line[trained] for line in recent if {trained, held_out} <= line.keys()
        ]
        if len(gaps) == _IN_A_ROW and min(gaps) > limit:
            return f"the held-out {head} loss is {gaps[-1]:.2f} above the training loss"
    return None


def _fallen(history: list[Metrics]) -> str | None:
    line = standings.last_rated(history)
    for match in line["matches"] if line else ():
        if line and match_rating(Score.of(match)).elo_high < -_FALL_ELO:
            return f"generation {line['generation']} scored {standings.describe_match(match)}"
    return _fallen_on_the_scale([*itertools.islice(standings.rated_backwards(history), 2)][::-1])


def _fallen_on_the_scale(lines: list[Metrics]) -> str | None:
    """There, a generation need not have met the one before it."""
    if len(lines) < 2 or lines[0].get("rated_readouts") != lines[1].get("rated_readouts"):
        return None
    before, now = map(standings.on_scale, lines)
    if before and now and now.elo_high < before.elo_low - _FALL_ELO:
        return f"generation {lines[1]['generation']} is rated {now.elo:.0f}, after {before.elo:.0f}"
    return None


def _stalled(history: list[Metrics]) -> str | None:
    """One match says little, so this pools the last few against the generations half as old."""
    if history[-1]["step"] < 2 * history[0]["step"]:  # It has added little to an --init_from.
        return None
    total, generations = Score(0, 0, 0), 0
    for line in standings.rated_backwards(history):
        older = [match for match in line["matches"] if match["opponent"] != standings.RANDOM]
        if older:
            total = total.plus(Score.of(min(older, key=lambda match: match["opponent"])))
            generations += 1
        if total.games >= _STALL_GAMES and generations >= _IN_A_ROW:
            if total.points / total.games >= _STALL_SCORE:
                break
            return f"the last {generations} rated generations scored {total} against far older ones"
    return None


def _false_resignations(history: list[Metrics]) -> str | None:
    share = history[-1].get("false_resign_share", 0)
    if share > _FALSE_RESIGNATIONS and history[-1].get("played_out_games", 0) >= _LEAST_GAMES:
        return f"in {share:.0%} of the games that were played out, the winner would have resigned"
    return None


def _starved(history: list[Metrics]) -> str | None:
    newest = history[-1]
    for line in itertools.chain(reversed(history), [Metrics(seconds=0)]):
        if (seconds := newest["seconds"] - line["seconds"]) >= _STARVED_SECONDS:
            share = (newest.get("waiting_seconds", 0) - line.get("waiting_seconds", 0)) / seconds
            return f"it waits for games {share:.0%} of the time" if share > _STARVED_SHARE else None
    return None


_CHECKS: dict[str, tuple[Callable[[list[Metrics]], str | None], str]] = {
    "early passes": (
        _early_passes,
        "The network has probably learnt that passing wins by komi. Try --nopass_early, and "
        "check --komi and --max_game_length.",
    ),
    "one colour wins": (
        _one_colour,
        "Komi is probably unfair on this board, so the value head has nothing to learn. Move "
        "--komi, or raise --komi_stddev.",
    ),
    "duplicate games": (
        _duplicates,
        "Self-play probably explores too little. Raise --num_candidates and --komi_stddev or, "
        "under PUCT, --softpick_move_cutoff; and give no two producers the same --seed.",
    ),
    "overfitting": (
        _overfitting,
        "The network is probably learning games by heart. Lower --sample_reuse, or raise "
        "--window_scale.",
    ),
    "rating fell": (
        _fallen,
        "Training is probably unstable. Lower --learning_rate, or try --gating_win_rate=0.55.",
    ),
    "rating stalled": (
        _stalled,
        "The network or its search has probably reached its limit. Add a stage to --grow, or "
        "raise --num_readouts.",
    ),
    "false resignations": (
        _false_resignations,
        "The threshold is probably too bold for this network. Lower --resign_threshold, or let "
        "--false_resign_pct=0.05 move it.",
    ),
    "starved trainer": (
        _starved,
        "Self-play is too slow for the trainer. Raise --workers or --sample_reuse, or lower "
        "--num_readouts.",
    ),
}


def raised(history: list[Metrics], stalled_workers: str | None = None) -> list[Alarm]:
    """The alarms that hold now. Stalled workers close no generation, so the loop must tell."""
    checks = _CHECKS.items() if history else ()
    found = [
        Alarm(name, finding, advice)
        for name, (check, advice) in checks
        if (finding := check(history))
    ]
    if stalled_workers:
        advice = (
            "They are probably stopped, short of memory or cores, or cut off from the queue. Try "
            "fewer --workers or --parallel_games; if games are this slow, raise --stall_seconds."
        )
        found.append(Alarm("stalled workers", stalled_workers, advice))
    return found
