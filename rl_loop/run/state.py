"""What the loop must remember. It is stored in the checkpoint, so it always fits the weights."""

import collections
import contextlib
import copy
import dataclasses
import time
from collections.abc import Iterator
from typing import Any, Self

from dual_net import checkpoint
from rl_loop import console
from rl_loop.run import checked, metrics
from rl_loop.run.checked import Amount, Count, Figure
from rl_loop.run.intake import Intake
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory

NOTES_KEY = "loop"
_WORK = ("training", "intake", "waiting")  # that the loop times


@dataclasses.dataclass
class LoopState:
    """A run's clock, its counts, and its place in the queues of games."""

    generation: Count = 0
    seconds: Amount = 0.0
    examples: Count = 0  # trained on
    credit: Figure = 0.0  # examples that games have earned and training has not yet spent
    selfplay: Intake = dataclasses.field(default_factory=Intake)
    holdout: Intake = dataclasses.field(default_factory=Intake)
    # The newest generation's metrics, before it was rated.
    line: Metrics = dataclasses.field(default_factory=Metrics)
    # Since that generation: `tallies()` as they were then, steps, and losses summed over steps.
    tallies_then: dict[str, Amount] = dataclasses.field(default_factory=dict)
    fresh_steps: Count = 0
    loss_sums: dict[str, Figure] = dataclasses.field(default_factory=dict)
    spent: dict[str, Amount] = dataclasses.field(default_factory=dict)  # seconds, by `timing`

    @classmethod
    def load(cls, run: RunDirectory, history: list[Metrics]) -> Self:
        """The stored state or, if that is gone or damaged, what the run's other files tell."""
        stored = checkpoint.load(run.work_dir, console.warn)
        state = cls.after(history[-1]) if history else cls()
        if stored is not None and NOTES_KEY in stored.notes:
            try:
                state = checked.convert(stored.notes[NOTES_KEY], cls)
            except ValueError as error:
                console.warn(
                    f"the loop's state in {checkpoint.path_in(run.work_dir)} is damaged ({error}); "
                    "going on from the last metrics"
                )
        # Published models are never replaced, even if an old checkpoint was put back.
        state.generation = max(state.generation, run.newest_generation() or 0)
        return state

    @classmethod
    def after(cls, line: Metrics) -> Self:
        """Goes on from a line of metrics, taking every shard as seen."""
        state = cls(line["generation"], line["seconds"], line["examples"], line=line)
        state.selfplay = Intake(
            {}, line["games"], line["positions"], line["evaluations"], is_lost=True
        )
        state.holdout = Intake(is_lost=True)
        state.spent = {work: metrics.numbers(line).get(f"{work}_seconds", 0.0) for work in _WORK}
        state.tallies_then = state.tallies()
        return state

    @contextlib.contextmanager
    def timing(self, work: str) -> Iterator[None]:
        """Adds to the run's total for some work, which its metrics call `<work>_seconds`."""
        started = time.monotonic()
        yield
        self.note_work(work, time.monotonic() - started)

    def note_work(self, work: str, seconds: float) -> None:
        self.spent[work] = self.spent.get(work, 0.0) + seconds

    def copy(self) -> Self:
        """One that the loop's later work leaves as it is."""
        return copy.deepcopy(self)

    def as_notes(self) -> dict[str, Any]:
        return {NOTES_KEY: dataclasses.asdict(self)}

    def tallies(self) -> dict[str, float]:
        """Counts over training and held-out games together."""
        keys = ("games", "positions", "evaluations", "moves", "black_points", "resigned", "short")
        return {key: getattr(self.selfplay, key) + getattr(self.holdout, key) for key in keys}

    def fresh(self, key: str) -> float:
        """How much a tally has grown since the newest generation."""
        return self.tallies()[key] - self.tallies_then.get(key, 0)

    def totals(self) -> Metrics:
        """The figures that the loop reports, for the whole run."""
        counts = {key: self.tallies()[key] for key in ("games", "positions", "evaluations")}
        return metrics.named(
            {"generation": self.generation, **counts, "seconds": round(self.seconds, 2)}
        )

    def note_training(self, steps: int, batch_size: int, losses: dict[str, float]) -> None:
        self.examples += steps * batch_size
        self.credit -= steps * batch_size
        self.fresh_steps += steps
        for name, loss in losses.items():
            self.loss_sums[name] = self.loss_sums.get(name, 0.0) + steps * loss

    def next_generation(self, board_size: int, figures: Metrics) -> None:
        """Closes a generation: makes its `line`, with `figures` in it, and starts counting anew."""
        self.generation += 1
        self.line = {**self.totals(), "examples": self.examples, **figures}
        spent = {work: round(total, 2) for work, total in self.spent.items()}
        losses = {name: total / self.fresh_steps for name, total in self.loss_sums.items()}
        self.line |= metrics.named(spent, "{}_seconds") | metrics.named(losses)
        if games := self.fresh("games"):
            self.line["game_length"] = self.fresh("moves") / games
            self.line["black_win_share"] = self.fresh("black_points") / games
            self.line["short_game_share"] = self.fresh("short") / games
            if "resign_threshold" in figures:
                self.line["resigned_share"] = self.fresh("resigned") / games
        if checksums := self.selfplay.checksums:
            self.line["duplicate_share"] = 1 - len(set(checksums)) / len(checksums)
            counts = collections.Counter(self.selfplay.first_moves)
            self.line["first_moves"] = [counts[action] for action in range(board_size**2 + 1)]
        for intake in (self.selfplay, self.holdout):
            intake.first_moves, intake.checksums = [], []
        self.tallies_then, self.fresh_steps, self.loss_sums = self.tallies(), 0, {}
