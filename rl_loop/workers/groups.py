"""A worker's groups of games. Each has a search thread, and its own batches for the network."""

import concurrent.futures

import numpy as np

from minigo.game import TrainingGame
from minigo.mixed_selfplay import MixedSelfPlay
from minigo.search import batch
from rl_loop import hardware
from rl_loop.workers.config import ProducerConfig

# A group, and the step that it is taking.
GroupMove = tuple[MixedSelfPlay, concurrent.futures.Future[list[TrainingGame]]]


def search_threads(config: ProducerConfig, workers: int | None = None) -> int:
    """Those that are asked for, or that suit the device. `workers` share this machine's cores."""
    if config.selfplay_threads or not config.gpu:
        return config.selfplay_threads or 1
    games = batch.max_games(config.search, config.selfplay.board_size)
    return hardware.selfplay_threads(games // config.selfplay.parallel_games, workers)


def new_groups(config: ProducerConfig, rng: np.random.Generator) -> list[MixedSelfPlay]:
    """One for each search thread that has games to play."""
    threads, total = search_threads(config), config.num_games
    shares = [total and len(range(index, total, threads)) for index in range(threads)]
    return [
        MixedSelfPlay(config.selfplay, config.mix, config.search, own_rng, share)
        for share, own_rng in zip(shares, rng.spawn(threads), strict=True)
        if share != 0
    ]


def take_next(moves: list[GroupMove], in_turn: bool) -> GroupMove:
    """Removes the oldest move that is made, once there is one, or `in_turn` the oldest of all."""
    if in_turn:
        return moves.pop(0)
    futures = [future for _, future in moves]
    concurrent.futures.wait(futures, return_when=concurrent.futures.FIRST_COMPLETED)
    return moves.pop([future.done() for future in futures].index(True))
