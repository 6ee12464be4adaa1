"""Runs the loop with a trunk and a loss of our own.

    python examples/custom_network.py runs/custom

That takes under a minute, on 5x5. This file is also what `--custom` takes, so for a real run:

    minigo loop --base_dir=runs/custom-9x9 --custom=examples/custom_network.py --minutes=30
"""

import sys
from typing import Any

from keras import layers, ops

import minigo
import preprocessing
import rl_loop


def trunk(x: Any, config: minigo.NetworkConfig) -> Any:
    """Bottleneck blocks: each does its 3x3 convolution on half the channels."""
    for _ in range(config.trunk_layers):
        inner = layers.Conv2D(config.conv_width // 2, 1, activation="relu")(x)
        inner = layers.Conv2D(config.conv_width // 2, 3, padding="same", use_bias=False)(inner)
        inner = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(inner))
        inner = layers.Conv2D(config.conv_width, 1, kernel_initializer="zeros")(inner)
        x = layers.ReLU()(layers.Add()([x, inner]))
    return x


def extra_loss(outputs: dict[str, Any], examples: preprocessing.Examples) -> Any:
    """Each example's probability of an illegal move, which the built-in loss leaves out."""
    return ops.sum(ops.softmax(outputs["policy"]) * (1 - examples.legal), axis=1)


if __name__ == "__main__":
    base_dir = sys.argv[1] if sys.argv[1:] else "runs/custom"
    rl_loop.learn(base_dir, custom=__file__, preset="tiny", iterations=4)
    for line in rl_loop.read_metrics(base_dir):
        print(f"Generation {line['generation']}: {line['extra_loss']:.0%} on illegal moves")
