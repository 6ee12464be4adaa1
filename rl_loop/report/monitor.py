"""Shows a running loop: a progress bar, its log with any alarms, TensorBoard and the report."""

import threading
import time
from collections.abc import Sequence
from types import TracebackType
from typing import Self

from tqdm import tqdm

from dual_net.event_file import EventFile
from minigo import board_mix
from preprocessing import file_cursor
from rl_loop import console
from rl_loop.background.lane import Lane
from rl_loop.config import LoopConfig
from rl_loop.evaluation import anchors, standings
from rl_loop.evaluation.evaluators import SLOWER_WITH_CUSTOM_TRUNK
from rl_loop.report import alarms, strength
from rl_loop.report.live import LiveReport
from rl_loop.run import metrics
from rl_loop.run.heartbeat import Heartbeat
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.run.status import MAX_SECONDS_LEFT


def describe_generation(line: Metrics, history: list[Metrics] | None = None) -> str:
    """`history` ends with the line, and lets it tell the run's gain."""
    parts = [
        f"gen {line['generation']:3}",
        f"{tqdm.format_interval(line['seconds']):>7}",
        f"{line['games']:7,} games",
    ]
    numbers = metrics.numbers(line)
    for name in ("policy", "value", "extra"):
        if f"{name}_loss" in numbers:
            held_out = numbers.get(f"holdout_{name}_loss")
            suffix = "" if held_out is None else f" (held out {held_out:.2f})"
            parts.append(f"{name} {numbers[f'{name}_loss']:.2f}{suffix}")
    if line["matches"]:
        parts.append(strength.in_brief(history or [line]))
        parts += (f"anchor: {standings.describe_match(x)}" for x in anchors.matches_of(line))
    parts += strength.other_boards_in_brief(line)
    if line["matches"] and not line["promoted"]:
        parts.append("stopped at the gate")
    return "  ".join(parts)


class _RecentWriters:
    """Counts the writers of files whose games the loop has taken in the last `seconds`."""

    def __init__(self, state: LoopState, seconds: float) -> None:
        self._state = state
        self._seconds = seconds
        self._cursor = dict(state.selfplay.cursor)
        self._heard: dict[str, float] = {}

    def count(self) -> int:
        now, cursor = time.monotonic(), self._state.selfplay.cursor
        moved = (
            key for key, _ in cursor.items() - self._cursor.items() if file_cursor.is_writer(key)
        )
        heard = self._heard | dict.fromkeys(moved, now)
        self._heard = {name: then for name, then in heard.items() if now - then < self._seconds}
        self._cursor = dict(cursor)
        return len(self._heard)


class Monitor:
    """The display of one stage. Leaving the `with` block writes the report a last time.

    `generation` may be called from another thread than the rest.
    """

    def __init__(
        self,
        run: RunDirectory,
        config: LoopConfig,
        state: LoopState,
        history: list[Metrics],
        heartbeat: Heartbeat | None = None,
    ) -> None:
        self._heartbeat = heartbeat or Heartbeat(run)
        self._run = run
        self._config = config
        self._state = state
        self._history = history
        self._events = EventFile(run.work_dir / "tensorboard")
        self._start: tuple[float, float] | None = None
        self._alarms: set[str] = set()
        self._stalled: str | None = None
        self._last_game = (state.selfplay.games, time.monotonic())
        self._writers = _RecentWriters(state, config.stall_seconds)
        self._report = LiveReport(run, history)
        self._reporting = Lane("report")
        self._sounding = threading.Lock()
        self._last_rated = standings.last_rated(history)
        self.stage_follows = False  # Then the run does not stop with this monitor.
        has_end = config.minutes or config.iterations
        self._bar = console.progress_bar(
            1.0, bar_format="{percentage:3.0f}%|{bar}| {desc}" if has_end else "{desc}", miniters=0
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._bar.close()
        self._reporting.close()
        if error or not self.stage_follows:
            self._heartbeat.note_end(error)
        self._write_report()

    def announce(self, workers: str, trainer: str, step: int, window: int) -> None:
        config, network = self._config, self._config.network
        ends = [f"{config.minutes:g} minutes"] if config.minutes else []
        ends += [f"generation {config.iterations}"] if config.iterations else []
        size = f"{network.trunk_layers} x {network.conv_width} (blocks x channels)"
        if network.custom_trunk:
            size = f"a custom trunk of {network.conv_width} channels"
        console.say(
            f"Learning {board_mix.names(config.mix.sizes)} Go in {self._run.root} until "
            f"{' or '.join(ends) or 'Ctrl-C'}. Network: {size}, "
            f"{config.search.num_readouts} readouts. "
            f"Workers: {workers}. Trainer: {trainer}. Report: {self._run.report}"
        )
        if network.custom_trunk and not config.gpus:
            console.say(SLOWER_WITH_CUSTOM_TRUNK)
        if self._state.examples:
            console.say(
                f"Continuing from generation {self._state.generation}, step {step:,}, "
                f"with {window:,} positions in the window."
            )

    def update(self, progress: float) -> None:
        state = self._state
        self._start = self._start or (state.seconds, progress)
        seconds, gained = state.seconds - self._start[0], progress - self._start[1]
        left = min(seconds * (1 - progress) / gained, MAX_SECONDS_LEFT) if gained > 0 else None
        self._heartbeat.note_totals(state, progress)
        self._heartbeat.note(seconds_left=left)
        parts = [] if left is None else [f"{tqdm.format_interval(left)} left"]
        parts += [f"gen {state.generation}", f"{state.tallies()['games']:,} games"]
        if rated := self._last_rated:
            rating = standings.on_scale(rated)
            parts.append(f"rating {rating.elo:.0f}" if rating else f"Elo {rated['elo']:.0f}")
        self._bar.set_description_str(", ".join(parts), refresh=False)
        self._bar.n = progress
        self._bar.update(0)

    def generation(self, line: Metrics) -> None:
        console.say(describe_generation(line, self._history))
        self._last_rated = line if line["matches"] else self._last_rated
        numbers = metrics.numbers(line)
        self._events.write(int(numbers.pop("step")), numbers)
        self._sound_alarms()
        self._report.outdate()

    def watch(self, silences: Sequence[float], starting: int = 0) -> None:
        """To be called often, with the seconds for which each of the loop's workers is silent.

        So many of them are still `starting`.
        """
        now, limit = time.monotonic(), self._config.stall_seconds
        if self._state.selfplay.games != self._last_game[0]:
            self._last_game = (self._state.selfplay.games, now)
        stalled = None
        if count := sum(seconds > limit for seconds in silences):
            stalled = f"{count} of {len(silences)} published no game in {limit:g} s"
        elif not silences and now - self._last_game[1] > limit:
            stalled = f"no game has come in {limit:g} s"
        self._heartbeat.note(
            stalled_workers=stalled,
            workers=len(silences) - max(count, starting),
            writers=self._writers.count(),
        )
        if stalled != self._stalled:
            self._stalled = stalled
            self._report.outdate(urgently=True)
            self._sound_alarms()
        self._reporting.check()
        if self._report.is_due and not self._reporting.pending:
            self._reporting.submit(self._write_report)

    def _sound_alarms(self) -> None:
        """Each is told when it begins and when it ends."""
        with self._sounding:
            raised = {alarm.name: alarm for alarm in alarms.raised(self._history, self._stalled)}
            for name in sorted(raised.keys() ^ self._alarms):
                console.say(str(raised.get(name, f"The alarm '{name}' is over.")))
            self._alarms = set(raised)

    def _write_report(self) -> None:
        self._report.write(self._heartbeat.status)
        self._heartbeat.note(disk_bytes=self._report.disk_bytes)
