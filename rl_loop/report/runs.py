"""A run as the report knows it, and the verdict on it in plain words."""

from typing import NamedTuple

from tqdm import tqdm

from rl_loop.evaluation import standings
from rl_loop.report import alarms
from rl_loop.report.overview import Overview, clock
from rl_loop.report.strength import headline
from rl_loop.report.strength import sentences as strength
from rl_loop.run import events
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status

__all__ = ["Run", "clock", "strength"]


class Run(NamedTuple):
    """One run's metrics and status, and what they say."""

    name: str
    directory: RunDirectory
    history: list[Metrics]
    status: Status | None

    @property
    def overview(self) -> Overview:
        return Overview.of(self.directory, self.history, self.status)

    @property
    def events(self) -> list[events.Event]:
        """The starts and rollbacks that led to the run as it is."""
        return events.still_standing(events.read(self.directory))

    @property
    def is_troubled(self) -> bool:
        return self.overview.state == "dead" or bool(self.alarms)

    @property
    def rates_itself(self) -> bool:
        """Whether its newest rating comes from its own games alone, with no reference player."""
        line = standings.last_rated(self.history)
        return line is not None and "rating" not in line

    @property
    def alarms(self) -> list[alarms.Alarm]:
        return self.overview.alarms

    @property
    def verdict(self) -> str:
        if self.overview.state == "dead":
            return "The run is dead"
        if raised := self.alarms:
            return f"Needs attention: {', '.join(alarm.name for alarm in raised)}"
        return headline(self.history)

    @property
    def findings(self) -> list[str]:
        """How strong it is, and when it will be done."""
        return [*strength(self.history), f"{self._work()} {self.overview.outlook}"]

    def _work(self) -> str:
        if not self.history:
            return "No generation has been published yet."
        line = self.history[-1]
        return (
            f"Generation {line['generation']} came after {tqdm.format_interval(line['seconds'])} "
            f"and {line['games']:,} games."
        )
