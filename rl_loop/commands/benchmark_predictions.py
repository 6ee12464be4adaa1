"""Checks a model's lead against komi, and its win rates against the results of its own games."""

import concurrent.futures
import threading
from typing import Any

import numpy as np

from flags.settings import Settings
from minigo import board_mix, model_file, warmup
from minigo.board_mix import BoardMix
from minigo.config import SearchConfig
from minigo.evaluator import Evaluator
from minigo.game import TrainingGame
from minigo.inference.cpu_evaluator import in_precision
from minigo.mixed_selfplay import MixedSelfPlay
from rl_loop import console
from rl_loop.benchmarks import predictions
from rl_loop.config import available_cores
from rl_loop.evaluation.evaluators import on_cpu

FLAGS = ("load_file", "board_sizes")


def run(settings: Settings) -> dict[str, Any]:
    model = model_file.load(settings.required_path("load_file"))
    own = BoardMix(model.board_sizes, (1,) * len(model.board_sizes))
    mix = [own, *board_mix.parse(settings.board_sizes)][-1]
    for size in mix.sizes:
        model.config.on_board(size)  # Refuses a board that its weights do not fit.
    evaluator = in_precision(model, on_cpu(settings.precision), console.warn)
    warmup.compile_kernels(console.note)

    slopes = {size: predictions.komi_slope(evaluator, size) for size in mix.sizes}
    low, high = predictions.KOMI_RANGE
    console.say(
        f"On the empty board, from komi {low} to {high}, a point of komi moves the lead by:\n"
    )
    for size, slope in slopes.items():
        console.say(f"  {board_mix.name(size):>5}  {slope:5.2f}")

    games = _play(settings, evaluator, mix, model.config.board_size)
    tenths = predictions.calibration(evaluator, games)
    console.say(
        f"\nBlack's win rate in {len(games):,} games at varied komi and handicap, with "
        f"{settings.num_readouts} readouts:\n"
    )
    console.say(f"  {'Tenth':>10}{'Games':>8}{'Predicted':>11}{'Real':>7}")
    for tenth in tenths:
        name = f"{100 * tenth.start:.0f} to {100 * tenth.start + 10:.0f}"
        console.say(f"  {name:>10}{tenth.games:8,}{tenth.predicted:11.1%}{tenth.real:7.1%}")
    return {
        "komi_slopes": {str(size): slope for size, slope in slopes.items()},
        "rows": [tenth._asdict() for tenth in tenths],
        "largest_error": max(abs(tenth.predicted - tenth.real) for tenth in tenths),
    }


def _play(
    settings: Settings, evaluator: Evaluator, mix: BoardMix, board_size: int
) -> list[TrainingGame]:
    total = settings.num_games
    threads = min(total, settings.workers or available_cores())
    rngs = np.random.default_rng(settings.seed or None).spawn(threads)
    config, search = predictions.varied_games(board_size), SearchConfig(settings.num_readouts)
    is_over = threading.Event()

    def play_share(index: int) -> list[TrainingGame]:
        playing = MixedSelfPlay(config, mix, search, rngs[index], len(range(index, total, threads)))
        games = []
        while not (playing.done or is_over.is_set()):
            finished = playing.step(evaluator)
            bar.update(len(finished))
            games += finished
        return games

    with (
        console.progress_bar(total, unit=" games") as bar,
        concurrent.futures.ThreadPoolExecutor(threads) as pool,
    ):
        try:
            shares = pool.map(play_share, range(threads))
            return [played for share in shares for played in share]
        finally:
            is_over.set()  # After Ctrl-C, the threads must not play on.
