import importlib

import pytest

from flags.settings import Settings
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig
from minigo.errors import InputError
from tests.helpers import shared

# Each flag of Minigo's Python programs, at a value other than its default.
NETWORK = """conv_width=64 fc_width=32 trunk_layers=3 policy_conv_width=3 value_conv_width=2 use_SE
use_SE_bias SE_ratio=4 use_swish input_features=mlperf07 input_layout=nchw bool_features
nouse_random_symmetry train_batch_size=64 lr_rates=0.1 lr_boundaries=5 l2_strength=0.1
value_cost_weight=0.25 sgd_momentum=0.8 training_seed=3 work_dir=w summary_steps=128
keep_checkpoint_max=9 use_tpu tpu_name=t num_tpu_cores=32 iterations_per_loop=64 gpu_device_list=0,1
quantize quant_delay=5"""
SEARCH = """num_readouts=9 parallel_readouts=4 c_puct_base=100 c_puct_init=1
dirichlet_noise_alpha=0.1 dirichlet_noise_weight=0.1 softpick_move_cutoff=2 resign_threshold=-0.8
max_game_length=99 verbose=2"""
PROGRAMS = {
    "bootstrap": f"{NETWORK} export_path=e nocreate_bootstrap",
    "selfplay": f"""{NETWORK} {SEARCH} load_file=m selfplay_dir=s holdout_dir=h sgf_dir=g
        holdout_pct=0.1 resign_disable_pct=0.2""",
    "train": f"""{NETWORK} shuffle_buffer_size=9 noshuffle_examples steps_to_train=3 num_examples=9
        filter_amount=0.5 window_size=9 use_bt cbt_project=p cbt_instance=i cbt_table=t
        export_path=e freeze use_trt trt_max_batch_size=8 trt_precision=fp16""",
    "validate": f"{NETWORK} examples_to_validate=9 validate_name=pro noexpand_validation_dirs",
    "evaluate": f"{NETWORK} {SEARCH} eval_sgf_dir=e num_evaluation_games=2",
    "gtp": f"{NETWORK} {SEARCH} load_file=m cgos_mode kgs_mode minigui_mode",
}
# What each refusal must point to.
INSTEAD = {
    "quantize": "--precision",
    "quant_delay": "--precision",
    "use_trt": "--use_gpu",
    "trt_max_batch_size": "--use_gpu",
    "trt_precision": "--use_gpu",
    "minigui_mode": "lz-analyze",
}


def settings(command, *argv):
    module = importlib.import_module(f"rl_loop.commands.{command}")
    return Settings(command, module.FLAGS, argv, getattr(module, "DEFAULTS", None))


@pytest.mark.parametrize("command", PROGRAMS)
def test_every_flag_is_taken_or_refused_with_what_to_use(command):
    plays = command in ("selfplay", "evaluate", "gtp")
    instead = INSTEAD | ({"use_tpu": "--use_gpu"} if plays else {})
    for flag in PROGRAMS[command].split():
        name = flag.partition("=")[0]
        if name in instead:
            with pytest.raises(InputError, match=instead[name]):
                settings(command, f"--{flag}")
        else:
            assert settings(command, f"--{flag}").given(name.removeprefix("no"))


def test_one_file_serves_all_commands(tmp_path):
    flags = {flag for text in PROGRAMS.values() for flag in text.split()}
    lines = sorted(f"--{flag}" for flag in flags if flag.partition("=")[0] not in INSTEAD)
    (tmp_path / "inner.flags").write_text("\r\n".join(lines), encoding="utf-8-sig")
    (tmp_path / "all.flags").write_text("# Beside this file:\n--flagfile=inner.flags\n")
    for command in (*PROGRAMS, "loop"):
        assert settings(command, f"--flagfile={tmp_path / 'all.flags'}").conv_width == 64
    (tmp_path / "all.flags").write_text("--holdot_pct=0.1")
    with pytest.raises(InputError, match=r"line 1: .* did you mean --holdout_pct"):
        settings("train", f"--flagfile={tmp_path / 'all.flags'}")


def test_minigos_own_flags_select_its_network_and_search():
    def network(*argv):
        return settings("loop", *argv).build(NetworkConfig)

    assert network("--use_swish") == NetworkConfig("minigo", "agz", use_swish=True)
    assert network("--architecture=minigo", "--preset=tiny").input_features == "agz"
    assert network("--policy_conv_width=2", "--input_features=mlperf07").num_planes == 13
    assert network("--conv_width=64").architecture == "symmetric"
    with pytest.raises(InputError, match="--use_SE needs --architecture=minigo"):
        network("--use_SE", "--architecture=pooled")
    search = settings("selfplay", "--virtual_losses=4", "--noise_mix=0.1").build(SearchConfig)
    assert search == SearchConfig(search="puct", parallel_readouts=4, dirichlet_noise_weight=0.1)
    assert settings("selfplay", "--c_puct_init=2", "--search=gumbel").search == "gumbel"


@pytest.mark.parametrize(
    ("size", "width", "fc_width", "readouts"), [(9, 32, 64, 200), (19, 256, 256, 800)]
)
def test_the_presets_have_minigos_defaults(size, width, fc_width, readouts):
    given = settings("loop", f"--preset=minigo-{size}")
    assert given.build(NetworkConfig) == NetworkConfig("minigo", "agz", size, size, width, fc_width)
    assert (given.search, given.num_readouts, given.resign_threshold) == ("puct", readouts, -0.9)
    assert (given.lr_rates, given.train_batch_size) == ((0.01, 0.001, 0.0001), 256)


# The flags of Minigo's C++ programs and of its MLPerf loop: what each sets, or what it points to.
OTHER_PROGRAMS = {
    "selfplay": {
        "verbose=false": {"verbose": 0},
        "noverbose": {"verbose": 0},
        "verbose=True": {"verbose": 1},
        "random_symmetry=0": {"use_random_symmetry": False},
        "inject_noise=true soft_pick device= cache_size_mb=8192": {},
        "device=0": "--gpu_device_list",
        "model=random:mlperf07:nhwc:0": "--load_file",
        "engine=tf": "--keras_backend",
        "allow_pass=0": "--pass_early",
        "min_resign_threshold=-1": "--resign_threshold",
        "inject_noise=false": "--dirichlet_noise_weight",
        "abort_file=a": "SIGTERM",
        "output_bigtable=p,i,t": "--use_bt",
    },
    "evaluate": {
        "resign_threshold=-0.99 resign_enabled=false": {"resign_threshold": -1},
        "resign_enabled": {"resign_threshold": -0.999},
        "resign_enabled=1 resign_threshold=-0.8": {"resign_threshold": -0.8},
        "verbose=false fastplay_frequency=0 parallel_games=100": {"parallel_games": 100},
        "eval_model=m": "minigo evaluate A B",
        "target_device=1": "--gpu_device_list",
    },
    "loop": {
        "iterations=50 validate=1 num_read_threads=8": {"iterations": 50},
        "min_games_per_iteration=4096": {"games_per_generation": 4096},
        "eval_num_games=100": {"num_evaluation_games": 100},
        "train_filter=0.3": "--sample_reuse",
        "flags_dir=f": "--flagfile",
        "checkpoint_dir=c": "--init_from",
        "bootstrap_target_win_rate=0.05": "--init_from",
        "golden_chunk_dir=g": "--base_dir",
        "train_devices=0": "--gpu_device_list",
        "selfplay_devices=0,1": "--gpu_device_list",
    },
}


@pytest.mark.parametrize("command", OTHER_PROGRAMS)
def test_the_flags_of_its_other_programs_work_or_name_what_to_use(command, tmp_path):
    for text, expected in OTHER_PROGRAMS[command].items():
        (tmp_path / "f").write_text("".join(f"--{flag}\n" for flag in text.split()))
        argument = f"--flagfile={tmp_path / 'f'}"
        settings("train", argument)  # There they mean nothing, and are passed over.
        if isinstance(expected, str):
            with pytest.raises(InputError, match=expected):
                settings(command, argument)
        else:
            assert {x: getattr(settings(command, argument), x) for x in expected} == expected


def test_flag_files_as_minigo_ships_them():
    folder = shared("faults/flags")
    assert settings("selfplay", f"--flagfile={folder / 'selfplay.flags'}").verbose == 0
    assert settings("evaluate", f"--flagfile={folder / 'eval.flags'}").resign_threshold == -1
    with pytest.raises(InputError, match=r"--train_filter=0\.3: give --sample_reuse"):
        settings("loop", f"--flagfile={folder / 'train_loop.flags'}")
