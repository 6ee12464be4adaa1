"""Self-play on several board sizes, which take turns so that each gets its share of the compute."""

import dataclasses

import numpy as np

from minigo.board_mix import BoardMix
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Evaluator
from minigo.game import TrainingGame
from minigo.selfplay import SelfPlay


def on_board(config: SelfPlayConfig, board_size: int) -> SelfPlayConfig:
    """The settings for another board.

    Its network batches hold as many points as `config`'s do. Leads grow with the board's width, and
    so does the spread of komi.
    """
    ratio = board_size / config.board_size
    return dataclasses.replace(
        config,
        board_size=board_size,
        parallel_games=max(1, round(config.parallel_games / ratio**2)),
        komi_stddev=config.komi_stddev * ratio,
    )


class MixedSelfPlay:
    """A `SelfPlay` for each board of a mix. Compute is counted as evaluations times points."""

    def __init__(
        self,
        config: SelfPlayConfig,
        mix: BoardMix,
        search: SearchConfig,
        rng: np.random.Generator,
        num_games: int | None = None,
    ) -> None:
        self.mix = mix
        self.readouts = search.num_readouts
        self.resign_threshold = search.resign_threshold  # It may be moved between steps.
        games = [None] * len(mix.sizes) if num_games is None else _dealt(num_games, mix)
        self._playing = {
            size: SelfPlay(on_board(config, size), search, rng, count)
            for size, count in zip(mix.sizes, games, strict=True)
            if count != 0
        }

    @property
    def done(self) -> bool:
        return all(each.done for each in self._playing.values())

    def step(self, evaluator: Evaluator, player: str = "minigo") -> list[TrainingGame]:
        """As `SelfPlay.step`, on the board that is furthest behind its share."""
        unfinished = (size for size, each in self._playing.items() if not each.done)
        playing = self._playing[min(unfinished, key=self._compute_for_share)]
        playing.resign_threshold = self.resign_threshold
        return playing.step(evaluator, player)

    def _compute_for_share(self, size: int) -> float:
        return self._playing[size].evaluations * size**2 / self.mix.share(size)


def _dealt(num_games: int, mix: BoardMix) -> list[int]:
    """Each board's part of a fixed number of games, by its weight."""
    ends = np.round(num_games * np.cumsum(mix.weights) / sum(mix.weights)).astype(int)
    return np.diff(ends, prepend=0).tolist()
