import importlib
from pathlib import Path

import pytest

from dual_net.config import DeviceConfig, TrainingConfig
from flags import configs, definitions, from_minigo
from flags.settings import Settings
from minigo.config import SearchConfig
from minigo.errors import InputError
from rl_loop.commands import COMMANDS, flag_manual, loop, train
from tests.helpers import ROOT, TINY


def settings(*argv):
    return Settings("loop", loop.FLAGS, argv)


@pytest.fixture
def stored(tmp_path):
    first = settings("--preset=tiny", "--num_readouts=5", "--iterations=2", "--fill_eyes")
    (tmp_path / "flags.txt").write_text(first.as_flag_file())

    def continued(*argv):
        return settings(*argv).continuing(tmp_path / "flags.txt")

    return continued


def test_absl_syntax():
    given = settings(
        "--num_readouts", "7", "-q_scale=0.5", "--nouse_random_symmetry", "--fill_eyes=1"
    )
    assert given.build(SearchConfig) == SearchConfig(7, 0, 0.5, 0.25, True, False)
    assert settings("--komi", "-3").komi == -3
    assert settings("a", "--", "--b").positional == ["a", "--b"]
    assert settings("--base_dir=~/go").path("base_dir") == Path.home() / "go"


def test_explicit_flags_override_the_preset_in_any_order():
    given = settings("--conv_width=48", "--preset=tiny")
    assert (given.conv_width, given.trunk_layers) == (48, 1)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--num_redouts=3", "did you mean --num_readouts"),
        ("--num_readouts=many", "--num_readouts=many"),
        ("--num_readouts=0", "--num_readouts=0"),
        ("--board_size=20", "--board_size=20"),
        ("--komi=7.3", "multiple of 0.5"),
        ("--minutes=nan", "finite"),
        ("--preset=huge", "9x9"),
        ("--fill_eyes=maybe", "--fill_eyes=maybe"),
        ("--base_dir", "needs a value"),
        ("--steps_to_train=3", "not a flag of `loop`"),
        ("--flagfile=/no/such/file", "cannot read flag file"),
    ],
)
def test_a_wrong_flag_is_named(argument, message):
    with pytest.raises(InputError, match=message):
        settings(argument)


def test_flag_files_load_as_editors_save_them(tmp_path):
    (tmp_path / "inner").write_text("--komi = 5\n--minutes 3\n--num_readouts=1")
    lines = [
        "# für 9x9",
        "",
        f"  --flagfile={tmp_path / 'inner'} ",
        "--steps_to_train=9",
        "--komi=6",
    ]
    (tmp_path / "outer").write_text("\r\n".join(lines), encoding="utf-8-sig")
    given = settings(f"--flagfile={tmp_path / 'outer'}", "--num_readouts=2")
    assert (given.komi, given.minutes, given.num_readouts) == (6, 3, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--komi=1\n--kmi=2", "line 2: unknown flag --kmi"),
        ("komi=1", "line 1: 'komi=1' is not a flag"),
        ("--flagfile={path}", "includes itself"),
        ("#" * (2 << 20), "larger than"),
    ],
    ids=["misspelt", "no dashes", "cycle", "huge"],
)
def test_a_wrong_flag_file_is_named(tmp_path, text, message):
    (tmp_path / "f").write_text(text.format(path=tmp_path / "f"))
    with pytest.raises(InputError, match=message):
        settings(f"--flagfile={tmp_path / 'f'}")


def test_a_run_keeps_its_flags_unless_they_are_given_again(stored):
    for argv in ([], ["--preset=tiny"]):
        later = stored("--komi=3", *argv)
        assert (later.num_readouts, later.board_size, later.fill_eyes) == (5, 5, True)
        assert (later.komi, later.iterations, later.workers) == (3, 2, None)


def test_a_new_end_replaces_the_stored_one(stored):
    later = stored("--minutes=4")
    assert (later.minutes, later.iterations) == (4, 0)


@pytest.mark.parametrize(
    ("argument", "name"), [("--conv_width=32", "--conv_width"), ("--preset=19x19", "--board_size")]
)
def test_the_network_cannot_change(stored, argument, name):
    stored("--conv_width=16").adopting(TINY, "the run")
    with pytest.raises(InputError, match=f"{name}=.* cannot change the run"):
        stored(argument).adopting(TINY, "the run")


def test_every_flag_has_a_command_and_every_command_takes_every_preset():
    used = {"preset", "seed", "json"}
    for name in COMMANDS:
        flags = importlib.import_module(f"rl_loop.commands.{name}").FLAGS
        used.update(flags, from_minigo.ALSO_TAKEN.get(name, ()))
        for preset in definitions.PRESETS:
            assert Settings(name, flags, [f"--preset={preset}"]).preset == preset
    assert used == set(definitions.new_registry())


def training(*argv):
    return configs.training(Settings("train", train.FLAGS, argv))


def test_minigos_repeated_flags_add_up_and_choose_sgd(tmp_path):
    (tmp_path / "f").write_text("--lr_rates=0.1\n--lr_rates=0.01\n--lr_boundaries=10\n")
    given = training(f"--flagfile={tmp_path / 'f'}", "--lr_rates=1e-3", "--lr_boundaries", "20")
    assert given.sgd == ((0.1, 0.01, 0.001), (10, 20), 0.9, 1e-4)
    assert training("--lr_rates=0.2").sgd[:2] == ((0.2,), ())
    assert training("--l2_strength=0").sgd == ((0.01, 0.001, 0.0001), (400_000, 600_000), 0.9, 0)
    assert training().sgd is None


def test_a_repeated_flag_replaces_the_stored_list(tmp_path):
    first = settings("--lr_rates=3,2", "--lr_boundaries=5", "--gpu_device_list=0,1")
    (tmp_path / "flags.txt").write_text(first.as_flag_file())
    later = settings("--lr_rates=1", "--lr_rates=0.5", "--gpu_device_list=")
    later.continue_from(tmp_path / "flags.txt")
    assert (later.lr_rates, later.lr_boundaries, later.gpu_device_list) == ((1, 0.5), (5,), None)


def test_configs_come_back_from_their_flags():
    device = DeviceConfig(use_gpu=False, gpu_device_list=(1, 2), tpu_name="a b", xla="jit")
    for config in (TrainingConfig(learning_rate=0.1), TrainingConfig(lr_rates=(0.1,))):
        again = Settings("train", train.FLAGS, configs.as_flags(config, device))
        assert (configs.training(again), again.build(DeviceConfig)) == (config, device)


def test_an_ipu_shuffles_and_turns_only_if_asked():
    def pipeline(*argv):
        config = configs.input_pipeline(Settings("train", train.FLAGS, argv))
        return config.shuffle_examples, config.random_rotation

    assert pipeline() == pipeline("--use_tpu") == (True, True)
    assert pipeline("--use_ipu") == (False, False)
    assert pipeline("--use_ipu", "--random_rotation") == (False, True)


def test_board_size_comes_from_minigos_variable_unless_a_flag_says(monkeypatch):
    monkeypatch.setenv("BOARD_SIZE", "19")
    sizes = [settings(*argv).board_size for argv in ([], ["--board_size=7"], ["--preset=tiny"])]
    assert sizes == [19, 7, 5]
    monkeypatch.setenv("BOARD_SIZE", "big")
    with pytest.raises(InputError, match="BOARD_SIZE=big"):
        settings()


def test_anchors_add_up_keep_their_text_and_can_be_cleared(tmp_path):
    names = ("gtp:engine -x a=1,b='2 3' # é", "gnugo")
    (tmp_path / "f").write_text(settings(*(f"--anchor={name}" for name in names)).as_flag_file())
    for argv, expected in (([], names), (["--anchor=x"], ("x",)), (["--anchor="], None)):
        later = settings(*argv)
        later.continue_from(tmp_path / "f")
        assert later.anchor == expected


def test_bringing_in_a_run_or_a_network_leaves_the_settings_as_they_were(tmp_path):
    (tmp_path / "f").write_text("--num_readouts=5\n--komi=2")
    first = settings("--komi=3")
    before = first.as_flag_file()
    others = [
        first.continuing(tmp_path / "f"),
        first.inheriting(tmp_path / "f", ["num_readouts", "komi"]),
        first.with_values(num_readouts=5),
    ]
    assert [(other.num_readouts, other.komi) for other in others] == [(5, 3)] * 3
    assert first.adopting(TINY, "the model").conv_width == 16
    assert first.as_flag_file() == before


def test_the_released_methods_still_change_settings_in_place(tmp_path):
    (tmp_path / "f").write_text("--num_readouts=5\n--komi=2")
    changed = settings()
    changed.inherit(tmp_path / "f", ["komi"])
    assert (changed.num_readouts, changed.komi) == (16, 2)
    assert changed.continue_from(tmp_path / "f") == {"num_readouts": "5", "komi": "2"}
    changed.adopt(TINY, "the model")
    changed.resolve("workers", 3)
    assert (changed.num_readouts, changed.conv_width, changed.workers) == (5, 16, 3)


def test_the_manual_lists_the_flags_as_they_are():
    assert (ROOT / "docs" / "flags.md").read_text() == flag_manual.render(), "run `make docs`"
