"""A run as the report knows it, and the verdict on it in plain words."""

import math
import time
from typing import NamedTuple

from tqdm import tqdm

from minigo.match.score import Score
from rl_loop.evaluation import anchors, standings
from rl_loop.report import alarms
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status

_SILENT_SECONDS = 900  # A loop that runs writes its status every minute or so.
_RECENT_ANCHOR_GAMES = 20


class Run(NamedTuple):
    """One run's metrics and status, and what they say."""

    name: str
    directory: RunDirectory
    history: list[Metrics]
    status: Status | None

    @property
    def alarms(self) -> list[alarms.Alarm]:
        return alarms.raised(self.history, self.status.stalled_workers if self.status else None)

    @property
    def verdict(self) -> str:
        if raised := self.alarms:
            return f"Needs attention: {', '.join(alarm.name for alarm in raised)}"
        if not (line := standings.last_rated(self.history)):
            return "Not rated yet"
        return "It is learning" if line["elo_low"] > 0 else "Too early to tell"

    @property
    def findings(self) -> list[str]:
        """How strong it is, and when it will be done."""
        return [*strength(self.history), " ".join(filter(None, [self._work(), self._outlook()]))]

    def _work(self) -> str:
        if not self.history:
            return "No generation has been published yet."
        line = self.history[-1]
        return (
            f"Generation {line['generation']} came after {tqdm.format_interval(line['seconds'])} "
            f"and {line['games']:,} games."
        )

    def _outlook(self) -> str:
        status = self.status
        if status is None:
            return ""
        done = f", {status.progress:.0%} done" if status.progress else ""
        if not status.is_running:
            return "The run has finished." if status.progress >= 1 else f"The run is stopped{done}."
        if time.time() - status.time > _SILENT_SECONDS:
            return f"The loop was last heard of at {clock(status.time)}{done}."
        if status.seconds_left is None:
            return "The run is going on."
        end = clock(status.time + status.seconds_left)
        return f"It has {math.ceil(status.seconds_left / 60):,} min left, and should end at {end}."


def clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def strength(history: list[Metrics]) -> list[str]:
    """Sentences on the newest rating, and on the latest games against each anchor."""
    if not (line := standings.last_rated(history)):
        return []
    sentences = [
        f"Generation {line['generation']} is about {line['elo']:.0f} Elo above random play "
        f"(95%: {line['elo_low']:.0f} to {line['elo_high']:.0f}).",
        f"It scored {', '.join(map(standings.describe_match, line['matches']))}.",
    ]
    for name, played in anchors.results(history).items():
        total, last = Score(0, 0, 0), played[-1][0]["generation"]
        for earlier, score in reversed(played):
            total, first = total.plus(score), earlier["generation"]
            if total.games >= _RECENT_ANCHOR_GAMES or first <= 0.75 * last:
                break
        who = f"Generations {first} to {last}" if first < last else f"Generation {last}"
        sentences.append(f"{who} scored {total} against {name}.")
    return sentences
