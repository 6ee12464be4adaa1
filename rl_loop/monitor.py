"""Shows a running loop: a progress bar, a line for each generation, and TensorBoard."""

from typing import Self

from tqdm import tqdm

from dual_net.event_file import EventFile
from rl_loop import console, ladder
from rl_loop.config import LoopConfig
from rl_loop.run_directory import Metrics, RunDirectory
from rl_loop.state import LoopState


def describe_match(match: Metrics) -> str:
    opponent = match["opponent"]
    draws = f"-{match['draws']}" if match["draws"] else ""
    name = opponent if opponent == ladder.RANDOM else f"gen {opponent}"
    return f"{match['wins']}-{match['losses']}{draws} against {name}"


def describe_generation(line: Metrics) -> str:
    parts = [
        f"gen {line['generation']:3}",
        f"{tqdm.format_interval(line['seconds']):>7}",
        f"{line['games']:7,} games",
    ]
    for name in ("policy", "value") if "loss" in line else ():
        held_out = line.get(f"holdout_{name}_loss")
        suffix = "" if held_out is None else f" (held out {held_out:.2f})"
        parts.append(f"{name} {line[f'{name}_loss']:.2f}{suffix}")
    if line["matches"]:
        parts.append(f"Elo {line['elo']:.0f}, {describe_match(line['matches'][0])}")
    if not line["promoted"]:
        parts.append("stopped at the gate")
    return "  ".join(parts)


class Monitor:
    def __init__(
        self, run: RunDirectory, config: LoopConfig, state: LoopState, history: list[Metrics]
    ) -> None:
        self._run = run
        self._config = config
        self._state = state
        self._rated = ladder.last_rated(history)
        self._events = EventFile(run.work_dir / "tensorboard")
        self._start: tuple[float, float] | None = None
        has_end = config.minutes or config.iterations
        self._bar = console.progress_bar(
            1.0, bar_format="{percentage:3.0f}%|{bar}| {desc}" if has_end else "{desc}", miniters=0
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def announce(self, workers: str, trainer: str, step: int, window: int) -> None:
        config, network = self._config, self._config.network
        ends = [f"{config.minutes:g} minutes"] if config.minutes else []
        ends += [f"generation {config.iterations}"] if config.iterations else []
        console.say(
            f"Learning {network.board_size}x{network.board_size} Go in {self._run.root} until "
            f"{' or '.join(ends) or 'Ctrl-C'}. Network: {network.trunk_layers} x "
            f"{network.conv_width} (blocks x channels), {config.search.num_readouts} readouts. "
            f"Workers: {workers}. Trainer: {trainer}."
        )
        if step:
            console.say(
                f"Continuing from generation {self._state.generation}, step {step:,}, "
                f"with {window:,} positions in the window."
            )

    def update(self, progress: float) -> None:
        state = self._state
        self._start = self._start or (state.seconds, progress)
        seconds, gained = state.seconds - self._start[0], progress - self._start[1]
        parts = (
            [f"{tqdm.format_interval(seconds * (1 - progress) / gained)} left"] if gained else []
        )
        parts += [f"gen {state.generation}", f"{state.tallies()['games']:,} games"]
        parts += [f"Elo {self._rated['elo']:.0f}"] if self._rated else []
        self._bar.set_description_str(", ".join(parts), refresh=False)
        self._bar.n = progress
        self._bar.update(0)

    def generation(self, line: Metrics) -> None:
        console.say(describe_generation(line))
        self._rated = line if line["matches"] else self._rated
        numbers = {name: value for name, value in line.items() if isinstance(value, int | float)}
        self._events.write(int(numbers.pop("step")), numbers)
