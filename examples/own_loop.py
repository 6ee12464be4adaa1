"""A loop written by hand: self-play, train, evaluate, repeat.

    python examples/own_loop.py runs/own

That takes under a minute, on 5x5. Unlike `minigo loop`, it does one thing at a time.
"""

import functools
import sys
from pathlib import Path

import dual_net
import minigo
import preprocessing

BOARD_SIZE = 5
GENERATIONS = 4
GAMES = 150  # in each generation
STEPS = 100
BATCH_SIZE = 64
WINDOW = 2  # Training uses the games of this many generations.


def main(folder: Path) -> None:
    search = minigo.SearchConfig(num_readouts=8)
    estimator = dual_net.get_estimator(
        dual_net.EstimatorConfig(
            network=minigo.NetworkConfig(board_size=BOARD_SIZE, trunk_layers=1, conv_width=16),
            training=dual_net.TrainingConfig(train_batch_size=BATCH_SIZE, warmup_steps=10),
            seed=1,
        )
    )
    estimator.export(folder / "0.safetensors")
    untrained = newest = minigo.load_model(folder / "0.safetensors")
    shards = []

    for generation in range(1, GENERATIONS + 1):
        playing = minigo.SelfPlayConfig(board_size=BOARD_SIZE)
        games = minigo.self_play(newest, GAMES, playing, search, seed=generation)
        shards.append(folder / f"{generation}.tfrecord.zz")
        preprocessing.write_games(games, shards[-1])

        input_fn = functools.partial(
            preprocessing.get_input_tensors, shards[-WINDOW:], BATCH_SIZE, repeat=True, seed=1
        )
        losses = estimator.train(input_fn, steps=STEPS)
        estimator.export(folder / f"{generation}.safetensors")
        newest = minigo.load_model(folder / f"{generation}.safetensors")

        match = minigo.MatchConfig(board_size=BOARD_SIZE, num_evaluation_games=100)
        score = minigo.play_match(newest, untrained, match, search, seed=generation)
        print(f"Generation {generation}: loss {losses['loss']:.2f}, {score} against the first")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/own"))
