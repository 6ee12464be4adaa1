"""Settings of search and self-play. They live apart from the kernels so that flags load fast."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class SearchConfig:
    """How a move is searched. `minigo.search.gumbel` has the formulas."""

    num_readouts: int = 16
    num_candidates: int = 0  # root moves considered; 0 means half the readouts, from 2 to 16
    q_scale: float = 0.4
    score_utility: float = 0.25  # the most that the score can add to or take from a value
    fill_eyes: bool = False  # whether a player may fill its own true eyes
    use_random_symmetry: bool = True

    @property
    def candidates(self) -> int:
        return self.num_candidates or min(16, max(2, self.num_readouts // 2))


@dataclasses.dataclass(frozen=True)
class SelfPlayConfig:
    """How training games are played."""

    board_size: int = 9
    komi: float = 7.5
    komi_stddev: float = 1.0
    parallel_games: int = 32  # games that share each network batch
    outcome_weight: float = 0.4  # of the result in the value target; search values make the rest
