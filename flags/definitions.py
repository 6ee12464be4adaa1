"""Every flag, defined once. A flag takes its name and default from the config field it fills."""

from __future__ import annotations

import re
from pathlib import Path

from absl import flags

from dual_net import config as net
from dual_net import export
from dual_net.config import DeviceConfig, SummaryConfig, TrainingConfig
from flags import from_minigo
from flags.definer import Definer
from minigo import architecture, board_mix, feature_sets, rule_sets
from minigo.architecture import NetworkConfig
from minigo.config import GRAPH, SEARCHES, EngineConfig, SearchConfig, SelfPlayConfig
from minigo.game import MAX_KOMI
from preprocessing.config import BigtableConfig, InputConfig, WindowConfig

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.flags"))}
# `--name=` unsets these. For any other flag it is more likely an unset shell variable.
CLEARABLE = (
    "anchor",
    "custom",
    "ray_address",
    "gpu_device_list",
    "tpu_name",
    "trainer_python",
    "lr_rates",
    "lr_boundaries",
)
DEFAULTS_VARIANT = "defaults"  # What `--variant=` says: the variant that changes no flag.
_MAX_READOUTS = 1_000_000


def new_registry() -> flags.FlagValues:
    """All flags at their defaults. Not absl's global registry, which TensorFlow also fills."""
    registry = flags.FlagValues()
    for topic, define_all, defaults in (
        ("General", _general, None),
        ("Paths", _paths, None),
        ("Network", _network, NetworkConfig()),
        ("Search", _search, SearchConfig()),
        ("Search", _puct, SearchConfig()),
        ("Self-play", _selfplay, SelfPlayConfig()),
        ("Training", _training, TrainingConfig()),
        ("Training", _sgd, None),
        ("Devices", _device, DeviceConfig()),
        ("Diagnostics", _diagnostics, SummaryConfig()),
        ("Input", _input, InputConfig()),
        ("Loop", _loop, WindowConfig()),
        ("Matches", _matches, None),
        ("Experiments", _experiments, None),
        ("Storage", _storage, None),
        ("Bigtable", _bigtable, BigtableConfig),
        ("Ray", _ray, None),
        ("Export", _export, None),
        ("Engine", _engine, EngineConfig()),
        ("Browser", _browser, None),
        ("From Minigo", from_minigo.define_all, None),
    ):
        define_all(Definer(registry, topic, defaults))
    return registry


def _general(define: Definer) -> None:
    define.choice("preset", list(PRESETS), "A set of flags that others override.", "9x9")
    define.switch("json", "Make the last line on stdout one JSON object.")
    define.integer("verbose", 0, None, "0 shows no progress, and 2 shows a line for each game.", 1)
    define.integer("seed", 0, 2**31 - 1, "Random seed; 0 picks one.", 0)
    define.integer(
        "workers",
        0,
        4096,
        "Workers that play or import. Default: one a GPU, or one a core, or all that Ray has "
        "room for.",
    )
    define.number("benchmark_seconds", 0.01, None, "Time for each row of a benchmark.", 5.0)
    define.number(
        "trainer_speed", 100, None, "Examples a second of `benchmark cluster`'s stand-in.", 1e5
    )


def _paths(define: Definer) -> None:
    define.string(
        "base_dir", "The folder of a run or an experiment, which is created or continued."
    )
    define.string(
        "load_file",
        "A model file, a run directory for its newest model, or one that comes with minigo: "
        "`allboards`, or `bundled` for 9x9 alone.",
    )
    define.string("export_path", "Where to write the model, or the scale.")
    define.string("work_dir", "The folder of the checkpoint that training starts from and updates.")
    define.string("selfplay_dir", "The folder for training records.")
    define.string("holdout_dir", "The folder for held-out records. Without it none are held out.")
    define.string("output_dir", "The folder for the records that are written.")
    define.string(
        "report_path",
        "The page to write, or an .svg file for the runs' pooled curve. Default: a page in the "
        "first run's folder.",
    )
    define.string("output", "The review to write: an .sgf file with comments, or an .html page.")
    define.string("sgf_dir", "The folder for an SGF file of each game.")
    define.string(
        "eval_sgf_dir",
        "The folder for an SGF file of each game. A tournament keeps its scores there too.",
    )


def _network(define: Definer) -> None:
    limits = architecture.LIMITS
    define.choice("architecture", architecture.ARCHITECTURES, "The kind of network.")
    define.choice("input_features", list(feature_sets.PLANE_NAMES), "The set of input planes.")
    define.integer(
        "board_size", *limits["board_size"], "Lines on the board, unless a model or records say."
    )
    define.string(
        "board_sizes",
        "Several boards for one network, as SIZE[:WEIGHT],... A loop may go on to other mixes, as "
        "in 9/9:2,13@20000, which changes at 20,000 games. In a new run, --board_size alone "
        "makes it `none`.",
        board_mix.NONE,
    )
    define.integer("trunk_layers", *limits["trunk_layers"], "Residual blocks.")
    define.integer(
        "conv_width", *limits["conv_width"], "Channels. Multiples of 16 suit the CPU kernel."
    )
    define.integer("fc_width", *limits["fc_width"], "Units in the layer under value and score.")
    selects = "It selects --architecture=minigo."
    for head in ("policy", "value"):
        name = f"{head}_conv_width"
        define.integer(name, *limits[name], f"Channels of the {head} head. {selects}")
    define.switch("use_SE", f"Gate each block by squeeze and excitation. {selects}")
    define.switch("use_SE_bias", f"The same, with a shift too. {selects}")
    define.integer("SE_ratio", *limits["SE_ratio"], f"Channels for each unit of a gate. {selects}")
    define.switch("use_swish", f"Swish in place of ReLU. {selects}")
    define.string(
        "custom",
        "A Python file with your own trunk(x, config), extra_loss(outputs, examples) or both.",
    )
    define.switch("create_bootstrap", "Make random weights; else export those in --work_dir.", True)


def _search(define: Definer) -> None:
    define.choice(
        "search",
        (*SEARCHES, GRAPH),
        "The kind of search; graph is the engine's, and not for self-play. Any flag of PUCT's "
        "selects that.",
    )
    define.integer("num_readouts", 1, _MAX_READOUTS, "Positions searched for each move.")
    define.integer(
        "num_candidates", 0, 362, "Moves compared at the root; 0 is half the readouts, up to 16."
    )
    define.number(
        "q_scale",
        0,
        10,
        "How far search results outweigh the network's policy. Default: 0.4 up to 32 readouts, "
        "falling to 0.16 at 200.",
    )
    define.number("score_utility", 0, 1, "The worth of a large lead in search, where a win is 1.")
    define.switch("fill_eyes", "Let search consider filling its own true eyes.")
    define.switch("use_random_symmetry", "Show the network each position turned at random.")
    define.switch("pass_early", "Let search pass first before half the board's moves are played.")
    define.number("resign_threshold", -1, 0, "A player whose value is lower resigns; -1 is never.")
    define.require("resign_threshold", lambda value: value < 0, "must be below 0")


def _puct(define: Definer) -> None:
    define.integer("parallel_readouts", 1, 1024, "PUCT: leaves of one tree in each batch.")
    define.number("c_puct_base", 1, None, "PUCT: the visits over which exploration grows.")
    define.number("c_puct_init", 0, 100, "PUCT: half the weight of exploration at first.")
    define.number("value_init_penalty", 0, 2, "PUCT: an untried move's value below its parent's.")
    define.number(
        "dirichlet_noise_alpha", 0, 1, "PUCT: the noise's evenness. Default: 10.83 / the points."
    )
    define.number("dirichlet_noise_weight", 0, 1, "PUCT: the noise's share of the root's prior.")
    define.require("dirichlet_noise_weight", lambda weight: weight < 1, "must be below 1")
    define.switch("target_pruning", "PUCT: take visits that noise caused out of the target.")


def _selfplay(define: Definer) -> None:
    define.number(
        "komi", -MAX_KOMI, MAX_KOMI, "Points added to White's score. A whole number allows draws."
    )
    define.require("komi", lambda komi: komi * 2 % 1 == 0, "must be a multiple of 0.5")
    define.number("komi_stddev", 0, 20, "The spread of komi in self-play; 0 fixes it.")
    define.switch(
        "fair_komi",
        "Centre self-play's komi on what the network finds fair. In a new run, --komi or "
        "--komi_stddev turns it off.",
    )
    define.number("wide_komi_pct", 0, 1, "The fraction of games with eight times that spread.")
    define.number("handicap_pct", 0, 1, "The fraction of games in which Black takes a handicap.")
    define.number("odd_opening_pct", 0, 1, "The fraction of games that open with careless moves.")
    define.integer("parallel_games", 1, 4096, "Games that share each network batch.")
    define.number("outcome_weight", 0, 1, "The result's share of the value target.")
    define.number(
        "value_sharpness", 1, 1.5, "Multiplies the log-odds of the value target's search values."
    )
    define.integer(
        "max_game_length", 0, 999, "Moves after which a game is scored; 0 is twice the points."
    )
    define.number("resign_disable_pct", 0, 1, "The fraction of games played out to test resigning.")
    define.number("fastplay_frequency", 0, 1, "The share of moves with a short, unrecorded search.")
    define.integer("fastplay_readouts", 0, _MAX_READOUTS, "The readouts of such a move.")
    define.integer(
        "softpick_move_cutoff",
        0,
        None,
        "PUCT: moves drawn by visits. Default: 6 on 9x9, 30 on 19x19.",
    )
    define.number("policy_softmax_temp", 0.01, 100, "PUCT: the exponent of those visits.")
    define.integer("num_games", 1, None, "Games to play.", 1)
    define.switch("run_forever", "Play until stopped, always with the newest weights.")
    define.number("holdout_pct", 0, 1, "The fraction of games kept out of training.", 0.05)
    define.integer(
        "selfplay_threads",
        1,
        256,
        "Search threads in each worker. Default: 1, or on a GPU its cores + 2, up to 16.",
    )
    define.integer("games_per_shard", 1, 1024, "The most games in one record file.", 16)


def _training(define: Definer) -> None:
    define.integer("train_batch_size", 1, 65536, "Examples in each step, on each replica.")
    define.number("learning_rate", 0, None, "Muon's learning rate after the warm-up.")
    define.number("weight_decay", 0, None, "Muon's decay of kernels.")
    define.integer("warmup_steps", 0, None, "Steps in which the learning rate rises from 0.")
    define.number("anneal_from", 0, 0.99, "The share of a run after which the learning rate falls.")
    define.integer("average_steps", 0, None, "Models average about this many steps; 0 is off.")
    for target in ("value", "score", "ownership"):
        define.number(f"{target}_cost_weight", 0, None, f"The weight of the {target} loss.")
    define.number(
        "score_huber_delta",
        0.01,
        100,
        "Board widths of error up to which the score's loss is squared.",
    )
    define.integer(
        "train_threads",
        0,
        4096,
        "The trainer's threads; 0 is all cores, or half in a loop that keeps up.",
    )
    define.integer("steps_to_train", 1, None, "Steps to make. Default: one pass over the data.")
    define.integer("num_examples", 1, None, "Examples to train on, instead of --steps_to_train.")
    define.number("run_progress", 0, 1, "How far the whole run is, for --anneal_from.", 0)
    define.integer("examples_to_validate", 1, None, "Examples to draw at random. Default: all.")
    define.string("validate_name", "Also write the losses to WORK_DIR/tensorboard/NAME.")
    define.require(
        "validate_name",
        lambda name: name is None or re.fullmatch(r"\w[-.\w]*", name),
        "must be letters, digits, hyphens, dots and underscores",
    )
    define.integer("training_seed", 0, 2**31 - 1, "Minigo's name for --seed.", 0)


def _sgd(define: Definer) -> None:
    def text(name: str, meaning: str) -> str:
        default = getattr(net.Sgd(), name)
        default = ",".join(map(str, default)) if isinstance(default, tuple) else default
        return f"{meaning} Setting it replaces Muon by SGD, whose default is {default}."

    define.series("lr_rates", float, text("lr_rates", "Learning rates, in turn."))
    define.series("lr_boundaries", int, text("lr_boundaries", "The last step of each rate."))
    define.number("sgd_momentum", 0, 1, text("sgd_momentum", "Momentum."))
    define.number("l2_strength", 0, None, text("l2_strength", "The weight of the L2 loss."))


def _device(define: Definer) -> None:
    define.choice("keras_backend", net.BACKENDS, "What runs the network.")
    define.switch("use_gpu", "Insist on GPUs; --nouse_gpu avoids them. Default: use any there are.")
    define.series("gpu_device_list", int, "The GPUs to use, by number. Default: all.")
    define.switch("use_tpu", "Train on a Cloud TPU.")
    define.string("tpu_name", "`local` on a TPU VM (the default), a name, or grpc://HOST:PORT.")
    define.string("tpu_zone", "The zone in which to look up --tpu_name.")
    define.string("gcp_project", "The project in which to look up --tpu_name.")
    define.integer("num_tpu_cores", 1, 8192, "TPU cores to use. Default: all, or 8 if emulated.")
    define.switch("use_ipu", "Train on Graphcore IPUs.")
    define.integer("num_ipu_cores", 1, 1024, "IPUs to use, a replica on each; a power of two.")
    define.integer(
        "reference_batch_size", 1, None, "The batch that step counts are written for, on IPUs."
    )
    define.string(
        "executable_cache_path", "Where compiled IPU programs stay. Default: ~/.cache/minigo/poplar"
    )
    define.switch("emulate_device", "Run the GPU, TPU or IPU plan on virtual CPU devices.")
    define.integer(
        "iterations_per_loop",
        1,
        100_000,
        "Steps in each call to the device. Default: 1 on a CPU, or 8 in a loop with our kernels; "
        "32 on GPUs; 128 on TPUs and IPUs.",
    )
    define.choice(
        "precision",
        net.PRECISIONS,
        "The trunk's arithmetic; auto is the device's best. int8 affects only play on a CPU.",
    )
    define.switch("train_kernels", "On a CPU, train through our kernels and not stock layers.")
    define.choice("xla", net.XLA_MODES, "How to compile; auto is on, except on a CPU.")
    define.switch("run_eagerly", "Build no graph. Slow, but a debugger can step through it.")


def _diagnostics(define: Definer) -> None:
    define.number("doctor_seconds", 1, 1e6, "The time that all checks together may take.", 280)
    define.integer("summary_steps", 1, None, "Steps between reports to the log and TensorBoard.")
    define.switch("profile", "Write a profiler's trace of a few steps for TensorBoard.")
    define.string("dump_graph", "A folder for the train step's source, signature and HLO.")
    define.switch("use_synthetic_data", "Train on generated batches, to see the device's limit.")
    define.switch("data_benchmark", "Time the input pipeline instead of training.")
    define.switch("infeed_benchmark", "The same, through the transfer to the device.")
    define.integer("benchmark_epochs", 1, None, "Timings in each of those benchmarks.", 80)
    define.integer("benchmark_elements", 1, None, "Batches in each timing.", 10_000)


def _input(define: Definer) -> None:
    define.switch("shuffle_examples", "Shuffle files and examples. On IPUs it is off by default.")
    define.integer("shuffle_buffer_size", 0, 10_000_000, "Examples held for shuffling.")
    define.switch("random_rotation", "Turn each example at random. On IPUs it is off by default.")
    define.number("filter_amount", 0, 1, "The share of examples to keep, drawn at random.")


def _loop(define: Definer) -> None:
    define.number("minutes", 0, None, "End when the run has had this long in all; 0 is never.", 0)
    define.integer("iterations", 0, None, "End at this generation; 0 is never.", 0)
    define.string("init_from", "A model for a new run to start from, in place of random weights.")
    define.string(
        "grow",
        "Stages as GAMES:BLOCKSxCHANNELS:READOUTS,... that take over from the flags for those "
        "sizes. In a new run, --trunk_layers or --conv_width makes it `none`. --num_readouts "
        "on its own holds in every stage.",
        "none",
    )
    define.integer("generation", 0, None, "The generation to go back to.")
    define.integer("games_per_generation", 1, None, "Games between models.", 600)
    define.number("sample_reuse", 0.01, 1000, "Examples trained for each position played.", 3.0)
    define.number(
        "false_resign_pct",
        0,
        0.5,
        "Move --resign_threshold so that it would resign this fraction of won games; 0 fixes it.",
        0.05,
    )
    define.integer("window_scale", 1, None, "Positions up to which the window keeps them all.")
    define.integer("window_memory_mb", 1, 1 << 20, "The most memory for the replay window.")
    define.number(
        "shifted_komi_pct", 0, 0.9, "The fraction of examples that teach the score at another komi."
    )
    define.string("trainer_python", "Train in this other Python, such as that of Graphcore's SDK.")
    define.number("stall_seconds", 0.01, None, "A worker silent this long raises an alarm.", 600)
    define.integer("sgf_every", 0, None, "Keep an SGF of one game in this many; 0 is none.", 20)


def _matches(define: Definer) -> None:
    define.integer("num_evaluation_games", 1, 1_000_000, "Games in a match.", 32)
    define.integer("num_eval_readouts", 1, _MAX_READOUTS, "Readouts in the loop's matches.", 16)
    define.integer("opening_moves", 0, 8, "Random moves that open each pair of games.", 2)
    define.number("eval_share", 0, 0.5, "The share of compute for rating; 0 is none.", 0.05)
    define.number(
        "gating_win_rate", 0, 1, "The score a model needs to take over self-play; 0 is no gate.", 0
    )
    define.texts(
        "anchor",
        "An outside opponent: gnugo[:LEVEL], katago[:VISITS], gtp:COMMAND or a model. Repeatable.",
    )
    define.number("gtp_timeout", 0.01, 1e6, "Seconds that a GTP engine may take to answer.", 60.0)
    define.string(
        "sprt", "LOW,HIGH: stop once a sequential test can tell which of these leads in Elo A has."
    )
    define.number("rating_margin", 5, 1000, "Play until each 95% interval is ± this many Elo.", 60)
    define.integer("max_games", 2, 1_000_000, "The most games of one player in a tournament.", 4000)


def _experiments(define: Definer) -> None:
    define.texts("variant", "Flags to try, in one word. Repeatable; the first is the baseline.")
    define.integer("seeds", 1, 100, "Runs of each variant.", 3)
    define.string("branch_from", "A run that every trial continues, in a copy.")
    define.texts("frozen", "Record files, or a run, that all trials train on. Repeatable.")
    define.integer(
        "cores_per_trial", 1, 4096, "Trials run side by side on so many cores each. Default: all."
    )


def _storage(define: Definer) -> None:
    define.number(
        "keep_data_mb", 0, None, "Older games outside the window are deleted; 0 keeps all.", 4096
    )
    define.integer("keep_sgf_files", 0, None, "Older SGF files are deleted; 0 keeps all.", 10_000)
    define.integer(
        "keep_checkpoint_max", 1, None, "Checkpoints to keep; 1 leaves none to fall back on.", 2
    )
    define.integer("min_free_mb", 0, None, "The run stops when the disk has less room.", 32)


def _bigtable(define: Definer) -> None:
    define.switch("use_bt", "Keep the training games in Cloud Bigtable.")
    define.string("cbt_project", "Bigtable's project.")
    define.string("cbt_instance", "Bigtable's instance.")
    define.string("cbt_table", "The table of games. It and TABLE-nr are created if missing.")
    define.require(
        "cbt_table",
        lambda name: name is None or re.fullmatch(r"\w[-.\w]{0,46}", name, re.ASCII),
        "must be at most 47 letters, digits, hyphens, dots and underscores",
    )
    define.number("cbt_patience", 0, None, "Seconds to keep trying while Bigtable is away.")
    define.integer("window_size", 1, None, "The last games of a table that are used.")
    define.integer("window_moves", 1, 2**28, "The most examples to draw from those games.")
    define.integer("min_fresh_games", 0, None, "Games to wait for, until the window fills.", 20_000)
    define.switch("wait_for_fresh_games", "Wait until the table reaches its watermark.", True)
    define.integer("keep_games", 0, None, "The last games of each table that `trim` leaves.")


def _ray(define: Definer) -> None:
    define.string("ray_address", "Run workers on Ray: `local`, `auto` or the head's HOST:PORT.")
    define.number("ray_cpus_per_worker", 0.01, 1024, "The CPUs that Ray gives each worker.", 1.0)
    define.number("ray_gpus_per_worker", 0, 1, "The share of a GPU that each worker plays on.", 0)


def _export(define: Definer) -> None:
    define.choice("format", export.FORMATS, "What to write.", "savedmodel")
    define.integer("batch_size", 1, 4096, "The positions that a compiled library takes at once.", 8)
    define.string("target_cpu", "The oldest processor for it, such as x86-64. Default: this one.")
    define.switch("freeze", "Also write a SavedModel, as --export_path with .savedmodel.")


def _engine(define: Definer) -> None:
    define.number("seconds_per_move", 0, 1e6, "Think this long on each move; 0 counts readouts.")
    define.number("lag_seconds", 0, 60, "Time that each move may lose on its way to the clock.")
    define.integer("tree_memory_mb", 1, 1 << 20, "The most memory for the search tree.")
    define.switch("resign", "Resign hopeless games.")
    define.switch("cgos_mode", "Take five seconds a move, unless the clock allows less.")
    define.switch("kgs_mode", "Answer a pass with a pass whenever that does not cost the game.")
    define.choice(
        "rules",
        list(rule_sets.NAMED),
        "The rules, until the controller or a file names others. Default: area scoring, and no "
        "pass that would lose with the dead stones left on the board.",
    )
    define.integer("search_threads", 1, 256, "Threads of the search. Default: the cores, up to 8.")
    define.switch("ponder", "Go on searching while the opponent thinks.")


def _browser(define: Definer) -> None:
    define.string("host", "The address to listen on; 0.0.0.0 is every one.", "127.0.0.1")
    define.integer("port", 0, 65535, "The port to listen on; 0 picks a free one.", 0)
    define.switch("browser", "Open the page in a browser.", True)
