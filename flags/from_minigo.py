"""How Minigo's flags are taken, where they are not simply ours.

Some have another name here, some are needless, and some are refused with what to use instead.
"""

from __future__ import annotations

from typing import Any

from flags.definer import Definer
from minigo.architecture import MINIGO_FIELDS
from minigo.config import PUCT_FIELDS

# The names that Minigo's C++ programs use.
ALIASES = {
    "virtual_losses": "parallel_readouts",
    "dirichlet_alpha": "dirichlet_noise_alpha",
    "noise_mix": "dirichlet_noise_weight",
    "disable_resign_pct": "resign_disable_pct",
    "concurrent_games_per_thread": "parallel_games",
}

_NO_TENSORRT = "TensorRT is not supported; --use_gpu runs the network through XLA"
_NO_QUANTISATION = "quantisation is not supported; --precision chooses 16-bit arithmetic"
_ONE_THRESHOLD = "give one --resign_threshold, which the loop then moves"

# Each is accepted at Minigo's default, so that a complete flag file loads.
_REFUSED: dict[str, tuple[Any, str]] = {
    "use_trt": (False, _NO_TENSORRT),
    "trt_max_batch_size": (None, _NO_TENSORRT),
    "trt_precision": ("fp32", _NO_TENSORRT),
    "quantize": (False, _NO_QUANTISATION),
    "quant_delay": ("716800", _NO_QUANTISATION),
    "bucket_name": (
        None,
        "a run directory must be a mounted path; mount the bucket, as with gcsfuse, "
        "and give --base_dir",
    ),
    "minigui_mode": (False, "Minigui is not supported; use a GUI that sends lz-analyze"),
    "min_resign_threshold": (None, _ONE_THRESHOLD),
    "max_resign_threshold": (None, _ONE_THRESHOLD),
    "allow_pass": (None, "give --pass_early or --nopass_early"),
    "restrict_pass_alive_play_threshold": (None, "drop it; a wholly pass-alive board ends a game"),
}
# They tune the threads and the cache of the C++ engine.
_TUNING = (
    "cache_size_mb",
    "cache_shards",
    "parallel_search",
    "parallel_inference",
    "output_threads",
)

_RESIGNING = ("min_resign_threshold", "max_resign_threshold")
_ENGINE = (*_TUNING, *_RESIGNING, "allow_pass", "restrict_pass_alive_play_threshold")
_GRAPH = ("input_layout", "bool_features", "quantize", "quant_delay")
# Every Python program of Minigo's that builds a network takes all of these.
_NETWORK = (
    "conv_width",
    "fc_width",
    "trunk_layers",
    "input_features",
    *MINIGO_FIELDS,
    *_GRAPH,
    "use_random_symmetry",
    "train_batch_size",
    "lr_rates",
    "lr_boundaries",
    "l2_strength",
    "value_cost_weight",
    "sgd_momentum",
    "training_seed",
    "work_dir",
    "summary_steps",
    "keep_checkpoint_max",
    "tpu_name",
    "num_tpu_cores",
    "iterations_per_loop",
    "gpu_device_list",
)
_SELF_PLAY = ("softpick_move_cutoff", "resign_disable_pct", "verbose")

# What each command takes beyond its own flags. They are checked, but not shown in its help.
ALSO_TAKEN: dict[str, tuple[str, ...]] = {
    "bootstrap": (*_NETWORK, "use_tpu"),
    "selfplay": (*_NETWORK, *_ENGINE),
    "train": (*_NETWORK, "use_trt", "trt_max_batch_size", "trt_precision", "bucket_name"),
    "validate": (*_NETWORK, "expand_validation_dirs"),
    "evaluate": (*_NETWORK, *_SELF_PLAY),
    "gtp": (*_NETWORK, *_SELF_PLAY, *PUCT_FIELDS, "search", "max_game_length", "minigui_mode"),
    "loop": (*_GRAPH, *_ENGINE, "bucket_name"),
}

# For a flag that is on the command line of a command that lacks it.
INSTEAD = {"use_tpu": "games are played on CPUs, or on GPUs with --use_gpu"}


def implied(given: Any) -> dict[str, str]:
    """The flags that follow from the `given` ones, unless they are given themselves."""
    found = {}
    if any(name in given for name in MINIGO_FIELDS):
        found["architecture"] = "minigo"
    if given.get("architecture", found.get("architecture")) == "minigo":
        found["input_features"] = "agz"
    if any(name in given for name in PUCT_FIELDS):
        found["search"] = "puct"
    return found


def define_all(define: Definer) -> None:
    define.choice(
        "input_layout", ["nhwc", "nchw"], "The layout that a checkpoint was trained in.", "nhwc"
    )
    define.switch("bool_features", "Planes are always bytes.")
    define.switch("expand_validation_dirs", "Folders are always searched.", True)
    for name in _TUNING:
        define.integer(name, 0, None, "Unused.")
    for name, (default, reason) in _REFUSED.items():
        if default is False:
            define.switch(name, reason)
        else:
            define.string(name, reason, default)
        define.require(name, lambda value, default=default: value == default, reason)
