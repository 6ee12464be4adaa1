"""Every flag, defined once. A flag takes its name and default from the config field it fills."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Sequence

from absl import flags

from dual_net.config import TrainingConfig
from minigo import architecture, feature_sets
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from preprocessing.config import InputConfig, WindowConfig

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.flags"))}
_MAX_READOUTS = 1_000_000


class _Definer:
    """absl's DEFINE functions, bound to one registry and reading defaults from one config."""

    def __init__(self, registry: flags.FlagValues, defaults: Any = None) -> None:
        self._registry = registry
        self._defaults = defaults

    def _define(self, define: Any, name: str, default: Any, *arguments: Any) -> None:
        default = getattr(self._defaults, name, default)
        define(name, default, *arguments, flag_values=self._registry, module_name=__name__)

    def integer(
        self, name: str, low: int, high: int | None, text: str, default: int | None = None
    ) -> None:
        self._define(flags.DEFINE_integer, name, default, text, low, high)

    def number(
        self, name: str, low: float, high: float | None, text: str, default: float | None = None
    ) -> None:
        self._define(flags.DEFINE_float, name, default, text, low, high)
        self.require(name, math.isfinite, "must be a finite number")

    def switch(self, name: str, text: str) -> None:
        self._define(flags.DEFINE_bool, name, False, text)

    def choice(self, name: str, values: Sequence[str], text: str, default: str = "") -> None:
        self._define(flags.DEFINE_enum, name, default, list(values), text)

    def path(self, name: str, text: str) -> None:
        self._define(flags.DEFINE_string, name, None, text)

    def require(self, name: str, check: Any, message: str) -> None:
        flags.register_validator(name, check, message, flag_values=self._registry)


def new_registry() -> flags.FlagValues:
    """All flags at their defaults. Not absl's global registry, which TensorFlow also fills."""
    registry = flags.FlagValues()
    _general(_Definer(registry))
    _paths(_Definer(registry))
    _network(_Definer(registry, NetworkConfig()))
    _search(_Definer(registry, SearchConfig()))
    _selfplay(_Definer(registry, SelfPlayConfig()))
    _training(_Definer(registry, TrainingConfig()))
    _input(_Definer(registry, InputConfig()))
    _loop(_Definer(registry, WindowConfig()))
    _matches(_Definer(registry))
    return registry


def _general(define: _Definer) -> None:
    define.choice("preset", list(PRESETS), "A set of flags that others override.", "9x9")
    define.switch("json", "Make the last line on stdout one JSON object.")
    define.integer("seed", 0, 2**31 - 1, "Random seed; 0 picks one.", 0)
    define.integer("workers", 0, 4096, "Games are played on this many cores. Default: all.")
    define.number("benchmark_seconds", 0.01, None, "Time for each row of a benchmark.", 5.0)


def _paths(define: _Definer) -> None:
    define.path("base_dir", "The run directory. It is created, or its run is continued.")
    define.path("load_file", "A model file, or a run directory for its newest model.")
    define.path("export_path", "Where to write the model.")
    define.path("work_dir", "The folder of the checkpoint that training starts from and updates.")
    define.path("selfplay_dir", "The folder for training records.")
    define.path("holdout_dir", "The folder for held-out records. Without it none are held out.")
    define.path("sgf_dir", "The folder for an SGF file of each game.")
    define.path("eval_sgf_dir", "The folder for an SGF file of each game of the match.")


def _network(define: _Definer) -> None:
    limits = architecture.LIMITS
    define.choice("architecture", architecture.ARCHITECTURES, "The kind of network.")
    define.choice("input_features", list(feature_sets.PLANE_NAMES), "The set of input planes.")
    define.integer(
        "board_size", *limits["board_size"], "Lines on the board, unless a model or records say."
    )
    define.integer("trunk_layers", *limits["trunk_layers"], "Residual blocks.")
    define.integer(
        "conv_width", *limits["conv_width"], "Channels. Multiples of 16 suit the CPU kernel."
    )
    define.integer("fc_width", *limits["fc_width"], "Units in the layer under value and score.")


def _search(define: _Definer) -> None:
    define.integer("num_readouts", 1, _MAX_READOUTS, "Positions searched for each move.")
    define.integer(
        "num_candidates", 0, 362, "Moves compared at the root; 0 is half the readouts, up to 16."
    )
    define.number("q_scale", 0, 10, "How far search results outweigh the network's policy.")
    define.number("score_utility", 0, 1, "The worth of a large lead in search, where a win is 1.")
    define.switch("fill_eyes", "Let search consider filling its own true eyes.")
    define.switch("use_random_symmetry", "Show the network each position turned at random.")


def _selfplay(define: _Definer) -> None:
    define.number("komi", -361, 361, "Points added to White's score. A whole number allows draws.")
    define.require("komi", lambda komi: komi * 2 % 1 == 0, "must be a multiple of 0.5")
    define.number("komi_stddev", 0, 20, "The spread of komi in self-play; 0 fixes it.")
    define.integer("parallel_games", 1, 4096, "Games that share each network batch.")
    define.number("outcome_weight", 0, 1, "The result's share of the value target.")
    define.integer("num_games", 1, None, "Games to play.", 1)
    define.number("holdout_pct", 0, 1, "The fraction of games kept out of training.", 0.05)
    define.integer("games_per_shard", 1, 1024, "The most games in one record file.", 16)


def _training(define: _Definer) -> None:
    define.integer("train_batch_size", 1, 65536, "Examples in each step.")
    define.number("learning_rate", 0, None, "AdamW's learning rate after the warm-up.")
    define.number("weight_decay", 0, None, "AdamW's decay of kernels.")
    define.integer("warmup_steps", 0, None, "Steps in which the learning rate rises from 0.")
    define.integer("average_steps", 0, None, "Models average about this many steps; 0 is off.")
    for target in ("value", "score", "ownership"):
        define.number(f"{target}_cost_weight", 0, None, f"The weight of the {target} loss.")
    define.integer(
        "train_threads", 0, 4096, "The trainer's threads; 0 is all cores, or half in a loop."
    )
    define.integer("steps_to_train", 1, None, "Steps to make. Default: one pass over the data.")


def _input(define: _Definer) -> None:
    define.switch("shuffle_examples", "Shuffle files and examples.")
    define.integer("shuffle_buffer_size", 1, 10_000_000, "Examples held for shuffling.")
    define.switch("random_rotation", "Turn each example by one of the eight symmetries.")


def _loop(define: _Definer) -> None:
    define.number("minutes", 0, None, "End when the run has had this long in all; 0 is never.", 0)
    define.integer("iterations", 0, None, "End at this generation; 0 is never.", 0)
    define.integer("games_per_generation", 1, None, "Games between models.", 400)
    define.number("sample_reuse", 0.01, 1000, "Examples trained for each position played.", 1.5)
    define.integer("window_scale", 1, None, "Positions up to which the window keeps them all.")
    define.integer("window_memory_mb", 1, 1 << 20, "The most memory for the replay window.")
    define.integer("sgf_every", 0, None, "Keep an SGF of one game in this many; 0 is none.", 20)


def _matches(define: _Definer) -> None:
    define.integer("num_evaluation_games", 1, 1_000_000, "Games in a match.", 32)
    define.integer("num_eval_readouts", 1, _MAX_READOUTS, "Readouts in the loop's matches.", 16)
    define.integer("opening_moves", 0, 8, "Random moves that open each pair of games.", 2)
    define.number("eval_share", 0, 0.5, "The share of compute for rating; 0 is none.", 0.1)
    define.number(
        "gating_win_rate", 0, 1, "The score a model needs to take over self-play; 0 is no gate.", 0
    )
    define.number("gtp_timeout", 0.01, 1e6, "Seconds that a GTP engine may take to answer.", 60.0)
