"""How Minigo's flags are taken, where they are not simply ours.

Some have another name here, some are needless, and some are refused with what to use instead.
"""

from __future__ import annotations

from typing import Any

from flags.definer import Definer
from minigo.architecture import MINIGO_FIELDS
from minigo.config import PUCT_FIELDS

# The names that Minigo's C++ programs and its loops use.
ALIASES = {
    "virtual_losses": "parallel_readouts",
    "dirichlet_alpha": "dirichlet_noise_alpha",
    "noise_mix": "dirichlet_noise_weight",
    "disable_resign_pct": "resign_disable_pct",
    "concurrent_games_per_thread": "parallel_games",
    "random_symmetry": "use_random_symmetry",
    "min_games_per_iteration": "games_per_generation",
    "eval_num_games": "num_evaluation_games",
}
_RESIGN_THRESHOLD = "-0.999"  # of the C++ program for matches

_NO_TENSORRT = "TensorRT is not supported; --use_gpu runs the network through XLA"
_NO_QUANTISATION = "quantisation is not supported; --precision chooses 16-bit arithmetic"
_ONE_THRESHOLD = "give one --resign_threshold, which the loop then moves"
_ONE_DEVICE = "give --use_gpu and --gpu_device_list, or --nouse_gpu"
_ONE_FOLDER = "a run keeps all its files under --base_dir"
_TWO_PLAYERS = "name the two players, as in `minigo evaluate A B`"

# Each is accepted at Minigo's default, so that a complete flag file loads.
REFUSED: dict[str, tuple[Any, str]] = {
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
    "minigui_mode": (
        False,
        "use `minigo play` in place of Minigui, or a GUI that sends lz-analyze",
    ),
    "min_resign_threshold": (None, _ONE_THRESHOLD),
    "max_resign_threshold": (None, _ONE_THRESHOLD),
    "allow_pass": (None, "give --pass_early or --nopass_early"),
    "restrict_pass_alive_play_threshold": (None, "drop it; a wholly pass-alive board ends a game"),
    "model": (None, "give --load_file; `minigo bootstrap` makes a model with random weights"),
    "engine": (None, "drop it; a CPU plays with the built-in kernel, and a GPU by --keras_backend"),
    "abort_file": (None, "send SIGTERM, on which finished games are published"),
    "flags_path": (None, "give a run as --load_file, and --run_forever follows its settings"),
    "output_bigtable": (None, "give --use_bt with --cbt_project, --cbt_instance and --cbt_table"),
    "bigtable_tag": (None, "matches are not stored in Bigtable; give --eval_sgf_dir"),
    "inject_noise": (True, "self-play always explores; give --dirichlet_noise_weight=0"),
    "soft_pick": (True, "give --softpick_move_cutoff=0"),
    "eval_model": (None, _TWO_PLAYERS),
    "target_model": (None, _TWO_PLAYERS),
    "num_target_readouts": (None, "both models search --num_readouts"),
    "device": (None, _ONE_DEVICE),
    "eval_device": (None, _ONE_DEVICE),
    "target_device": (None, _ONE_DEVICE),
    "train_devices": (None, _ONE_DEVICE),
    "selfplay_devices": (None, _ONE_DEVICE),
    "flags_dir": (None, "name each file with --flagfile; one file can serve all commands"),
    "checkpoint_dir": (None, "convert it with `minigo import_model`, and give --init_from"),
    "model_dir": (None, _ONE_FOLDER),
    "golden_chunk_dir": (None, _ONE_FOLDER),
    "train_filter": (None, "give --sample_reuse, which is --train_filter times --window_size"),
    "bootstrap_target_win_rate": (None, "drop it; a run starts at once, or from --init_from"),
}
MAY_BE_EMPTY = tuple(name for name, (default, _) in REFUSED.items() if default is None)
# They tune the threads and the cache of the C++ engine.
_TUNING = (
    "cache_size_mb",
    "cache_shards",
    "parallel_search",
    "parallel_inference",
    "output_threads",
)

_RESIGNING = ("min_resign_threshold", "max_resign_threshold")
_ENGINE = (
    *_TUNING,
    *_RESIGNING,
    "allow_pass",
    "restrict_pass_alive_play_threshold",
    "resign_enabled",
    "model",
    "engine",
    "device",
    "abort_file",
    "flags_path",
    "output_bigtable",
    "inject_noise",
    "soft_pick",
)
_MATCHES = (
    "resign_enabled",
    "engine",
    "device",
    "eval_model",
    "target_model",
    "num_target_readouts",
    "eval_device",
    "target_device",
    "output_bigtable",
    "bigtable_tag",
)
_LOOP_TUNING = ("num_read_threads", "num_write_threads", "examples_per_generation")
_LOOP = (
    *_LOOP_TUNING,
    "validate",
    "flags_dir",
    "checkpoint_dir",
    "model_dir",
    "golden_chunk_dir",
    "train_filter",
    "bootstrap_target_win_rate",
    "eval_device",
    "train_devices",
    "selfplay_devices",
)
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
    "evaluate": (*_NETWORK, *_SELF_PLAY, *_MATCHES),
    "gtp": (*_NETWORK, *_SELF_PLAY, *PUCT_FIELDS, "max_game_length", "minigui_mode"),
    "loop": (*_GRAPH, *_ENGINE, *_LOOP, "bucket_name"),
}

# For a flag that is on the command line of a command that lacks it.
INSTEAD = {
    "use_tpu": "games are played on CPUs, or on GPUs with --use_gpu",
    "output_dir": "self-play writes its records into --selfplay_dir",
}


def respelt(flag: str) -> str:
    """A flag without its dashes. --verbose is a level here, and a switch in the C++ programs."""
    levels = {"verbose=true": "verbose=1", "verbose=false": "verbose=0", "noverbose": "verbose=0"}
    return levels.get(flag.lower(), flag)


def translated(given: dict[str, str]) -> dict[str, str]:
    """Adds the --resign_threshold that --resign_enabled means."""
    if "resign_enabled" not in given:
        return given
    if given["resign_enabled"].lower() in ("false", "f", "0"):
        return {**given, "resign_threshold": "-1"}
    return {"resign_threshold": _RESIGN_THRESHOLD, **given}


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
    define.switch("resign_enabled", "False overrides --resign_threshold.")
    define.switch("validate", "A loop always measures its losses on held-out games.", True)
    for name in (*_TUNING, *_LOOP_TUNING):
        define.integer(name, 0, None, "Unused.")
    for name, (default, reason) in REFUSED.items():
        if isinstance(default, bool):
            define.switch(name, reason, default)
        else:
            define.string(name, reason, default)
        define.require(name, lambda value, default=default: value == default, reason)
