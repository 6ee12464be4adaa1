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
_TOTALS = ("games", "positions", "evaluations")  # that it reports
_TALLIES = (*_TOTALS, "moves", "black_points", "resigned", "short")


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
        for size, board in line.get("boards", {}).items():
            counts = (board.get("games", 0), board.get("positions", 0), board.get("evaluations", 0))
            state.selfplay.boards[size] = Intake({}, *counts)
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
        """Counts over training and held-out games together, for all boards and for each."""
        found: dict[str, float] = collections.defaultdict(int)
        for intake in (self.selfplay, self.holdout):
            for size, counts in (("", intake), *intake.boards.items()):
                for key in _TALLIES:
                    found[_on_board(key, size)] += getattr(counts, key)
        return dict(found)

    def keep_boards_apart(self, board_size: int) -> None:
        """As `Intake.keep_boards_apart`."""
        if not self.selfplay.boards:
            then = {key: self.tallies_then.get(key, 0) for key in _TALLIES}
            self.tallies_then |= {_on_board(key, board_size): then[key] for key in then}
        self.selfplay.keep_boards_apart(board_size)
        self.holdout.keep_boards_apart(board_size)

    def fresh(self, key: str) -> float:
        """How much a tally has grown since the newest generation."""
        return self.tallies().get(key, 0) - self.tallies_then.get(key, 0)

    def totals(self) -> Metrics:
        """The figures that the loop reports, for the whole run."""
        counts = {key: self.tallies()[key] for key in _TOTALS}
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
        self.line |= self._fresh_games(None)
        if "resign_threshold" in figures and self.fresh("games"):
            self.line["resigned_share"] = self.fresh("resigned") / self.fresh("games")
        for name, board in self.line.get("boards", {}).items():
            size = int(name)
            board |= metrics.named({key: self._tally(key, size) for key in _TOTALS})
            board |= self._fresh_games(size) | self._first_moves(size)
        self.line |= self._first_moves(board_size)
        self.selfplay.forget_fresh_games()
        self.holdout.forget_fresh_games()
        self.tallies_then, self.fresh_steps, self.loss_sums = self.tallies(), 0, {}

    def _tally(self, key: str, board_size: int) -> float:
        return self.tallies().get(_on_board(key, board_size), 0)

    def _fresh_games(self, board_size: int | None) -> Metrics:
        """Figures of the games since the newest generation, on one board or on all."""
        fresh = {key: self.fresh(_on_board(key, board_size)) for key in _TALLIES}
        intake = self.selfplay.on_board(board_size) if board_size else self.selfplay
        figures: Metrics = {}
        if games := fresh["games"]:
            figures["game_length"] = fresh["moves"] / games
            figures["black_win_share"] = fresh["black_points"] / games
            figures["short_game_share"] = fresh["short"] / games
        if intake.checksums:
            figures["duplicate_share"] = 1 - len(set(intake.checksums)) / len(intake.checksums)
        return figures

    def _first_moves(self, board_size: int) -> Metrics:
        intake = self.selfplay.on_board(board_size) if self.selfplay.boards else self.selfplay
        counts = collections.Counter(intake.first_moves)
        actions = range(board_size**2 + 1)
        return {"first_moves": [counts[action] for action in actions]} if counts else {}


def _on_board(key: str, board_size: int | str | None) -> str:
    """The name of a tally for one board. With None it is that for all."""
    return f"{key}@{board_size}" if board_size else key
