"""The loop's last words: how strong the model is, and what to do next."""

import shlex
import shutil
import sys
from pathlib import Path

from tqdm import tqdm

from rl_loop import console, pacing
from rl_loop.config import LoopConfig
from rl_loop.evaluation import engines, standings
from rl_loop.report import alarms, strength
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState


def tell(run: RunDirectory, config: LoopConfig, state: LoopState, history: list[Metrics]) -> None:
    done = pacing.progress(config, state) >= 1
    console.say(
        f"\n{'Finished' if done else 'Stopped'} at generation {state.generation}, after "
        f"{tqdm.format_interval(state.seconds)} and {state.totals()['games']:,} games."
    )
    if done and config.workers and not state.totals()["games"]:
        console.say("Give it longer, or free some cores: self-play yields them to other programs.")
    for sentence in (*strength.sentences(history), *map(str, alarms.raised(history))):
        console.say(sentence)
    console.say(f"The newest model is {run.model(state.generation)}.")
    if config.rating.gating_win_rate:
        console.say(f"The best by the gate is {run.model(standings.champion(history))}.")

    longer = f" --minutes={max(1, round(3 * state.seconds / 60))}" if done else ""
    root, minigo = shlex.quote(str(run.root)), _own_command()
    custom = f" --custom={shlex.quote(config.custom.path)}" if config.custom else ""
    steps = {
        "Play it": f"{minigo} play --load_file={root}{custom}",
        "Train on": f"{minigo} loop --base_dir={root}{longer}",
        "Play GNU Go": f"{minigo} evaluate {root} gnugo:10 --num_evaluation_games=20{custom}"
        + ("" if engines.find_gnugo() else "   # after installing gnugo"),
        "Play in a GUI": f"{minigo} gtp --load_file={root}{custom}",
        "See the report": str(run.report),
    }
    console.say("\n" + "\n".join(f"  {step + ':':16}{command}" for step, command in steps.items()))


def _own_command() -> str:
    """How to call minigo in this environment, which `make run` does not activate."""
    path = Path(sys.executable).with_name("minigo")
    if not path.exists() or shutil.which(path.name) == str(path):
        return path.name
    if Path.cwd() in path.parent.parents:
        path = path.relative_to(Path.cwd())
    return shlex.quote(str(path))
