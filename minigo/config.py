"""Settings of search, self-play, matches and the engine.

They live apart from the kernels so that flags load fast.
"""

from __future__ import annotations

import dataclasses
import math

SEARCHES = ("gumbel", "puct")  # Self-play and matches can use these.
GRAPH = "graph"  # The engine's search, which matches can use too.
# The fields of SearchConfig and SelfPlayConfig that only PUCT reads.
PUCT_FIELDS = (
    "parallel_readouts",
    "c_puct_base",
    "c_puct_init",
    "value_init_penalty",
    "dirichlet_noise_alpha",
    "dirichlet_noise_weight",
    "target_pruning",
    "softpick_move_cutoff",
    "policy_softmax_temp",
)


@dataclasses.dataclass(frozen=True)
class SearchConfig:
    """How a move is searched. `minigo.search.gumbel` and `minigo.search.puct` have the formulas."""

    num_readouts: int = 16
    num_candidates: int = 0  # root moves considered; 0 means half the readouts, from 2 to 16
    q_scale: float | None = None  # None: see `q_weight`
    score_utility: float = 0.25  # the most that the score can add to or take from a value
    fill_eyes: bool = False  # whether a player may fill its own true eyes
    use_random_symmetry: bool = True
    search: str = "gumbel"
    pass_early: bool = False  # whether a player may be the first to pass at any time
    resign_threshold: float = -1.0  # a player whose value is below this resigns, so none does
    parallel_readouts: int = 8  # leaves of one tree in each network batch
    c_puct_base: float = 19652.0
    c_puct_init: float = 1.25
    value_init_penalty: float = 0.0
    dirichlet_noise_alpha: float | None = None  # None: 0.03 * 361 / N^2
    dirichlet_noise_weight: float = 0.25
    target_pruning: bool = False

    @property
    def is_puct(self) -> bool:
        return self.search == "puct"

    @property
    def candidates(self) -> int:
        return self.num_candidates or min(16, max(2, self.num_readouts // 2))

    @property
    def q_weight(self) -> float:
        """`q_scale`, or else 0.4 up to 32 readouts, which falls to 0.16 at 200 and stays there.

        A shallow search must trust its few values to teach the policy anything. A deep one plays
        better when the noise in them does not drown the prior.
        """
        if self.q_scale is not None:
            return float(self.q_scale)
        return 0.4 * math.sqrt(32 / min(200, max(32, self.num_readouts)))


# For one game against a person. The last two count only if `search` is changed to PUCT, where
# Minigo's constants explore too widely for our networks; docs/engine.md has the matches.
ENGINE_SEARCH = SearchConfig(
    num_readouts=800,
    search=GRAPH,
    resign_threshold=-0.95,
    c_puct_init=0.5,
    value_init_penalty=0.2,
)


@dataclasses.dataclass(frozen=True)
class SelfPlayConfig:
    """How training games are played."""

    board_size: int = 9
    komi: float = 7.5
    komi_stddev: float = 1.0
    parallel_games: int = 32  # games that share each network batch
    outcome_weight: float = 0.4  # of the result in the value target; search values make the rest
    max_game_length: int = 0  # moves after which a game is scored as it stands; 0 means 2 N^2
    resign_disable_pct: float = 0.05  # the share of games that are played out all the same
    fastplay_frequency: float = 0.0  # the share of moves that get a short search and no record
    fastplay_readouts: int = 20
    softpick_move_cutoff: int | None = None  # None: N^2 // 24 * 2
    policy_softmax_temp: float = 0.98  # the exponent of the visits until then
    # `minigo.game_starts` describes these.
    fair_komi: bool = False  # whether komi centres on what the network finds fair, or on `komi`
    wide_komi_pct: float = 0.05  # the share of games whose komi has eight times the spread
    handicap_pct: float = 0.0
    odd_opening_pct: float = 0.0
    value_sharpness: float = 1.0  # multiplies the log-odds of the value target's search values


@dataclasses.dataclass(frozen=True)
class MatchConfig:
    """How the games of a match are played."""

    board_size: int = 9
    komi: float = 7.5
    num_evaluation_games: int = 32
    opening_moves: int = 2  # random ones, which each pair of games shares
    parallel_games: int = 32  # games that share each network batch
    max_game_length: int = 0  # as in SelfPlayConfig


@dataclasses.dataclass(frozen=True)
class EngineConfig:
    """How the GTP engine spends time and memory, and how it ends a game."""

    seconds_per_move: float = 0.0  # 0: `num_readouts`, or what a clock allows
    lag_seconds: float = 0.1
    tree_memory_mb: int = 256
    resign: bool = True
    cgos_mode: bool = False
    kgs_mode: bool = False
    rules: str | None = None  # one of `minigo.rule_sets.NAMED`, until a controller names others
    search_threads: int | None = None  # None: one, but the `gtp` command takes the cores
    ponder: bool = False
