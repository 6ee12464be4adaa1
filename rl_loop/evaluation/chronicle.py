"""Has a run's generations rated in order, beside training, and adds their lines to its metrics."""

import dataclasses
import functools
from collections.abc import Callable

from rl_loop.background.lane import Lane
from rl_loop.evaluation.panel import Panel
from rl_loop.run import snapshots
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory

# A generation plays no matches if more than this many newer ones wait for theirs.
_MAX_WAITING = 2


@dataclasses.dataclass(frozen=True)
class Chronicle:
    """The keeper of a run's `history`. `announce` is told each new line, on the `lane`."""

    run: RunDirectory
    history: list[Metrics]
    judge: Panel
    lane: Lane
    announce: Callable[[Metrics], None]
    should_stop: Callable[[], bool]

    def add(self, line: Metrics, is_final: bool) -> None:
        """For a generation whose model is stored."""
        self.lane.submit(functools.partial(self._rate, line, is_final))

    def check(self) -> None:
        self.lane.check()

    def wait(self) -> None:
        self.lane.wait()

    def _rate(self, line: Metrics, is_final: bool) -> None:
        """After a stop, the newest generation is left to be rated when the run goes on."""
        self._recover(before=line["generation"])
        if self.lane.pending - 1 > _MAX_WAITING:
            self._enter(self.judge.pass_over(self.history, line))
        elif rated := self.judge.judge(self.history, line, is_final, self.should_stop):
            self._enter(rated)

    def _recover(self, before: int) -> None:
        """Adds, from their snapshots, the lines whose ratings a stop or a kill has cut off."""
        last = self.history[-1]["generation"] if self.history else 0
        for generation in range(last + 1, before):
            if (snapshot := snapshots.load(self.run, generation)) and snapshot.state.line:
                self._enter(self.judge.pass_over(self.history, snapshot.state.line))

    def _enter(self, line: Metrics) -> None:
        self.run.append_metrics(line)
        self.history.append(line)
        self.announce(line)
