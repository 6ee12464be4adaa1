"""In a run that goes on, a flag changes only what it names."""

import dataclasses
import random

import pytest
from absl import flags

from flags import definitions
from flags.settings import Settings
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from rl_loop import stages
from rl_loop.commands import loop, loop_settings
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState

REGISTRY = definitions.new_registry()
ENDS = {"minutes", "iterations"}
TEXTS = {
    "grow": ["none", "0:2x16:4,50:2x32:12", "900:9x64:20"],
    "anchor": ["random", "gnugo:1", ""],
    "lr_rates": ["0.1", "0.2,0.1"],
    "lr_boundaries": ["7"],
    "gpu_device_list": ["0", "1,2", ""],
}
NAMES = [name for name in (*loop.FLAGS, "seed") if name != "base_dir"]


def some_flag(name, rng):
    parser = REGISTRY[name].parser
    if name in TEXTS:
        value = rng.choice(TEXTS[name])
    elif REGISTRY[name].boolean:
        value = rng.choice(["true", "false"])
    elif isinstance(parser, flags.EnumParser):
        value = rng.choice(parser.enum_values)
    elif isinstance(parser, flags.IntegerParser):
        value = rng.randint(parser.lower_bound, min(parser.upper_bound or 99, 99))
    elif isinstance(parser, flags.FloatParser):
        high = 9 if parser.upper_bound is None else min(parser.upper_bound, 9)
        value = rng.randint(1, 9) if name == "komi" else rng.uniform(parser.lower_bound, high)
    else:
        value = rng.choice(["one", "other"])
    return f"--{name}={value}"


def settings(*argv):
    return Settings("loop", loop.FLAGS, argv)


def values(given):
    return {name: getattr(given, name) for name in (*NAMES, "preset")}


@pytest.mark.parametrize("preset", definitions.PRESETS)
def test_any_one_flag_changes_nothing_else(tmp_path, preset):
    rng, path = random.Random(preset), tmp_path / "flags.txt"
    before = settings(f"--preset={preset}", *(some_flag(x, rng) for x in rng.sample(NAMES, 3)))
    # Each change is stored in turn, so that later flags meet ever stranger runs.
    for name in rng.sample(NAMES, len(NAMES)):
        path.write_text(before.as_flag_file())
        flag = some_flag(name, rng)
        after, expected = settings(flag).continuing(path), values(before)
        expected |= dict.fromkeys(ENDS if name in ENDS else (), 0)
        expected[name] = getattr(settings(flag), name)
        assert values(after) == expected, flag
        assert after.changes_from(path).keys() == {
            x for x in NAMES if getattr(before, x) != expected[x]
        }
        if name not in ("grow", "num_readouts"):
            assert after.stage_readouts == before.stage_readouts
        before = after


class StoredRun:
    """A run of a preset in its first stage, whose settings can be had without running it."""

    def __init__(self, folder, *argv):
        self.run = RunDirectory(folder)
        config = self.start(*argv)
        first = stages.planned(config, config.stages[0] if config.stages else None)
        model_file.save(model_file.untrained(first.network, 0), self.run.model(0))

    def start(self, *argv):
        given, model = loop_settings.fitted(settings(*argv), self.run)
        config = loop.build_config(given)
        config = loop_settings.on_true_network(config, model.config) if model else config
        loop_settings.store(given, config, self.run)
        return config


def by_stage(config):
    return [stages.planned(config, stage) for stage in config.stages]


@pytest.mark.parametrize("preset", ["9x9", "19x19"])
def test_new_readouts_leave_each_stage_its_network_and_its_reuse(tmp_path, preset):
    stored = StoredRun(tmp_path, f"--preset={preset}")
    before = by_stage(stored.start())
    for argv in (["--num_readouts=32"], [], ["--num_readouts=32"], ["--komi=7.5"]):
        for old, new in zip(before, by_stage(stored.start(*argv)), strict=True):
            assert new.search == dataclasses.replace(old.search, num_readouts=32)
            assert (new.network, new.sample_reuse) == (old.network, old.sample_reuse)

    later = by_stage(stored.start("--grow=0:3x32:16,9:4x32:48"))
    assert [x.search.num_readouts for x in later] == [16, 48]
    assert [x.sample_reuse for x in later] == pytest.approx([1.8, 5.4])


def test_a_new_run_with_its_own_readouts_still_grows(tmp_path):
    config = StoredRun(tmp_path, "--num_readouts=32").start("--num_readouts=32")
    sizes = [(x.network.trunk_layers, x.search.num_readouts) for x in by_stage(config)]
    assert sizes == [(6, 32), (6, 32), (8, 32), (10, 32)]


def test_readouts_that_come_with_the_stages_apply_only_before_them(tmp_path):
    first = ("--grow=0:3x32:4,50:4x32:12", "--num_readouts=8")
    stored = StoredRun(tmp_path, *first)
    assert [x.search.num_readouts for x in by_stage(stored.start(*first))] == [4, 12]
    edited = stored.start(first[0], "--num_readouts=9")
    assert [x.search.num_readouts for x in by_stage(edited)] == [9, 9]


@pytest.mark.parametrize("flag", ["--grow=none", "--trunk_layers=6", "--trunk_layers=4"])
def test_only_a_stage_makes_a_network_grow(tmp_path, flag):
    stored = StoredRun(tmp_path)
    assert stored.start(flag).network == NetworkConfig("symmetric", trunk_layers=6, conv_width=16)
    assert bool(stored.start().stages) == (flag != "--grow=none")


def test_another_size_is_refused_with_the_true_one(tmp_path):
    with pytest.raises(InputError, match="which has --trunk_layers=6"):
        StoredRun(tmp_path).start("--trunk_layers=5")


@pytest.mark.parametrize(
    ("blocks", "channels", "games"),
    [
        (3, 32, [6000, 90_000, 300_000]),
        (8, 48, [0, 300_000]),
        (2, 64, [300_000]),
        (10, 64, [0]),
        (12, 64, []),
    ],
)
def test_a_run_from_a_model_takes_its_own_and_the_larger_stages(tmp_path, blocks, channels, games):
    network = NetworkConfig(trunk_layers=blocks, conv_width=channels)
    model_file.save(model_file.untrained(network, 0), tmp_path / "m")
    given, _ = loop_settings.fitted(
        settings(f"--init_from={tmp_path / 'm'}"), RunDirectory(tmp_path / "run")
    )
    assert [stage.games for stage in loop.build_config(given).stages] == games


def test_a_run_from_allboards_searches_and_trains_as_its_preset_does_at_that_size(tmp_path):
    given, _ = loop_settings.fitted(
        settings("--preset=all", "--init_from=allboards"), RunDirectory(tmp_path)
    )
    config = stages.now(loop.build_config(given), LoopState())
    assert (config.network.trunk_layers, config.network.conv_width) == (8, 48)
    assert (config.search.num_readouts, config.sample_reuse) == (12, pytest.approx(1.35))


def test_each_change_is_printed_also_one_made_in_the_file(commands, stored_run):
    command = ("loop", f"--base_dir={stored_run.root}")
    commands.json(*command, "--komi=6", "--fill_eyes", "--sample_reuse=1.5", "--c_puct_init=2")
    changed = [line.partition("Changed: ")[2] for line in commands.out.splitlines()]
    assert set(filter(None, changed)) == {
        "--komi=6.0 (was 20.5)",
        "--fill_eyes=true (was false)",
        "--c_puct_init=2.0 (was 1.25)",
    }
    assert "--c_puct_init does nothing without --search=puct" in commands.err
    commands.json(*command)
    assert "Changed" not in commands.out
    stored_run.flags.write_text(stored_run.flags.read_text().replace("--komi=6.0", "--komi=5"))
    commands.json(*command)
    assert "Changed: --komi=5.0 (was 6.0)" in commands.out


def test_init_from_cannot_restart_a_run(commands, stored_run, model):
    before = stored_run.flags.read_text()
    line = commands.refusal("loop", f"--base_dir={stored_run.root}", f"--init_from={model}")
    assert "minigo rollback" in line
    assert stored_run.flags.read_text() == before
    assert not stored_run.log.exists()
    assert not stored_run.events.exists()
