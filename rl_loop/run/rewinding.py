"""Works out the loop's state at an earlier generation. It changes nothing."""

import math
import time
from pathlib import Path

from minigo.errors import DamagedFileError, InputError
from preprocessing import file_queue, shards, table_cursor
from preprocessing.file_queue import QueueReader
from rl_loop import console
from rl_loop.run import snapshots
from rl_loop.run.intake import Intake
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.snapshots import Snapshot
from rl_loop.run.state import LoopState


def to_generation(run: RunDirectory, generation: int) -> Snapshot:
    """Whatever lies beyond the cursors of the result came later."""
    history = run.read_metrics()
    now = _present(run, history)
    target = snapshots.load(run, generation) if generation else Snapshot(0.0, LoopState())
    if target is None:
        line = next((line for line in history if line["generation"] == generation), None)
        if line is None:
            raise InputError(
                f"{run.metrics} has no line for generation {generation}; pick another --generation"
            )
        target = _by_counting(run, line, now)
    later_games = now.totals()["games"] - target.state.totals()["games"]
    training = target.state.selfplay
    training.cursor = table_cursor.rewound(training.cursor, now.selfplay.cursor, later_games)
    return target


def _present(run: RunDirectory, history: list[Metrics]) -> LoopState:
    """A ruined checkpoint is one reason to go back, and must not stand in the way."""
    try:
        return LoopState.load(run, history)
    except DamagedFileError:
        return LoopState.after(history[-1]) if history else LoopState()


def _by_counting(run: RunDirectory, line: Metrics, now: LoopState) -> Snapshot:
    """Without a snapshot: the newest shards came later, as many as hold the games played since."""
    training, holdout = _taken(run.selfplay, now.selfplay), _taken(run.holdout, now.holdout)
    kept = sorted([*training, *holdout], key=lambda path: path.name)
    later_games, since = now.totals()["games"] - line["games"], math.inf
    if table_cursor.has_tables(now.selfplay.cursor):  # Only the held-out games are files.
        later_games = round(later_games * now.holdout.games / max(1, now.totals()["games"]))
    with console.progress_bar(later_games, desc="Counting", unit=" games") as bar:
        while kept and later_games > 0:
            games = _games_in(newest := kept.pop())
            later_games, since = later_games - games, file_queue.written_at(newest) or since
            bar.update(games)

    state = LoopState.after(line)
    for intake, paths in ((state.selfplay, training), (state.holdout, holdout)):
        intake.cursor, intake.is_lost = file_queue.cursor_after(paths.intersection(kept)), False
    return Snapshot(min(since, time.time()), state)


def _taken(folder: Path, intake: Intake) -> set[Path]:
    reader = QueueReader(folder, intake.cursor)
    if intake.is_lost:
        reader.skip_all()
    return set(reader.taken())


def _games_in(shard: Path) -> int:
    try:
        return len(shards.read(shard).games)
    except InputError:  # The loop skipped it too.
        return 0
