"""Makes up the past of a run, so that a long one can be measured without the wait."""

import os
import shutil
import time
from pathlib import Path

from minigo import files, model_file
from minigo.match.score import Score
from preprocessing import schema, shards
from rl_loop.config import LoopConfig
from rl_loop.evaluation import scale
from rl_loop.run import metrics
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory

SHARDS_A_GENERATION = 10
_SHARDS_AN_HOUR = 50
_SECONDS_A_GENERATION = 3600 * SHARDS_A_GENERATION / _SHARDS_AN_HOUR
_WRITERS = 10


def make_up(run: RunDirectory, config: LoopConfig, generations: int, recorded: Path) -> None:
    """Gives an empty run its metrics, models and shards. The files are links to a few."""
    shard = max(recorded.iterdir(), key=lambda path: path.stat().st_size)
    run.write_metrics(_history(config, generations, shards.read(shard)))
    model_file.save(model_file.untrained(config.network, seed=0), run.model(0))
    for generation in range(1, generations + 1):
        os.link(run.model(0), run.model(generation))
    copy, count = shutil.copy(shard, run.root), generations * SHARDS_A_GENERATION
    for number in range(count):
        then = time.time() - (count - number) * 3600 / _SHARDS_AN_HOUR
        folder = run.selfplay / time.strftime("%Y-%m-%d-%H", time.gmtime(then))
        files.make_folder(folder)
        sequence, writer = divmod(number, _WRITERS)
        os.link(copy, folder / f"{1000 * then:.0f}-{writer:x}-{sequence + 1:06d}{schema.SUFFIX}")


def _history(config: LoopConfig, generations: int, shard: shards.Shard) -> list[Metrics]:
    """Each generation is rated, and has drawn with the one of half its age."""
    level, fixed_scale = Score(16, 16, 0), scale.for_match(config.rating.match)
    history: list[Metrics] = []
    for generation in range(1, generations + 1):
        count = generation * SHARDS_A_GENERATION
        line: Metrics = {
            "generation": generation,
            "games": count * len(shard.games),
            "positions": count * len(shard.examples.value),
            "evaluations": count * sum(game.evaluations for game in shard.games),
            "seconds": generation * _SECONDS_A_GENERATION,
            "step": generation,
            "examples": generation * config.training.train_batch_size,
            "trunk_layers": config.network.trunk_layers,
            "conv_width": config.network.conv_width,
            "num_readouts": config.search.num_readouts,
            "policy_loss": 2.0,
            "value_loss": 0.5,
            "first_moves": [1] * (config.network.board_size**2 + 1),
            "matches": [metrics.match_result(generation // 2, level)],
            "promoted": True,
            "evaluation_seconds": float(generation),
            "elo": 0.0,
            "elo_low": -100.0,
            "elo_high": 100.0,
        }
        if fixed_scale:
            line |= {"rating": 0.0, "rating_low": -100.0, "rating_high": 100.0}
            line["scale"], line["rated_readouts"] = (
                fixed_scale.name,
                config.rating.search.num_readouts,
            )
        history.append(line)
    return history
