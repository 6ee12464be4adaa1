"""The commands with several board sizes. tests/cluster kills and continues such loops."""

import collections
import json

import pytest

from flags.settings import Settings
from minigo import board_mix, model_file
from preprocessing import shards
from rl_loop.commands import loop, loop_settings
from rl_loop.report import strength
from rl_loop.run import metrics_file
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import play_games

TRAIN = ("train", "--preset=tiny", "--train_batch_size=8", "--steps_to_train=40")


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    for size in (5, 6, 7):
        shards.write_games(play_games(2, size), folder / f"{size}.tfrecord.zz")
    return folder


def test_train_takes_mixed_records_only_when_asked(commands, records, tmp_path):
    assert "--board_sizes=5,6,7 takes all of them" in commands.refusal(*TRAIN, records)
    assert "which --board_sizes lacks" in commands.refusal(*TRAIN, records, "--board_sizes=9")
    path = tmp_path / "model.safetensors"
    assert (
        commands.json(*TRAIN, records, "--board_sizes=6,7,9", f"--export_path={path}")["steps"]
        == 40
    )
    assert "leaves out the records of 5x5" in commands.err
    model = model_file.load(path)
    assert (model.config.board_size, model.board_sizes) == (7, (6, 7))
    assert all(model.weights[f"summary/bias@{size}"].any() for size in (6, 7))

    files = [records / f"{size}.tfrecord.zz" for size in (6, 7)]
    total = sum(len(shards.read(file).examples.value) for file in files)
    assert commands.json("validate", *files, f"--load_file={path}")["examples"] == total
    assert "5x5" in commands.refusal("validate", records, f"--load_file={path}")


def test_selfplay_keeps_each_board_in_files_of_its_own(commands, model, tmp_path):
    flags = ("--board_sizes=5:2,7", "--num_games=6", "--num_readouts=2", "--workers=1")
    commands.json("selfplay", f"--load_file={model}", f"--selfplay_dir={tmp_path}/games", *flags)
    found = map(shards.read, (tmp_path / "games").glob("*.zz"))
    sizes = (shard.shape.board_size for shard in found for _ in shard.games)
    assert collections.Counter(sizes) == {5: 4, 7: 2}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--board_sizes=5,7", "--board_size=9"], "not among the last --board_sizes"),
        (["--board_sizes=5,7", "--architecture=minigo"], "plays only its own board"),
        (["--board_sizes=5,21"], "not from 5 to 19"),
    ],
)
def test_a_loop_refuses_boards_that_cannot_be(commands, tmp_path, flags, cause):
    assert cause in commands.refusal("loop", f"--base_dir={tmp_path}/run", "--preset=tiny", *flags)
    assert not RunDirectory(tmp_path / "run").flags.exists()


@pytest.mark.parametrize(
    ("flags", "boards", "is_fair"),
    [
        ([], (7, 9, 13, 19), True),
        (["--board_size=13"], (), True),
        (["--komi=6"], (7, 9, 13, 19), False),
    ],
)
def test_a_given_board_or_komi_overrules_the_presets_variety(flags, boards, is_fair):
    config = loop.build_config(Settings("loop", loop.FLAGS, ["--preset=all", *flags]))
    assert (board_mix.all_sizes(config.board_mixes), config.selfplay.fair_komi) == (boards, is_fair)


@pytest.mark.parametrize(
    ("flags", "stored", "boards"),
    [
        ([], None, (7, 9, 13, 19)),
        (["--init_from=bundled"], None, (19,)),
        (["--init_from=bundled", "--board_sizes=13/19@9"], None, (13, 19)),
        (["--architecture=minigo"], None, (19,)),
        ([], "--preset=9x9 --board_size=19", (19,)),
        ([], "--preset=19x19 --board_size=19", ()),
    ],
)
def test_only_a_run_from_zero_takes_a_presets_small_boards(tmp_path, flags, stored, boards):
    run = RunDirectory(tmp_path)
    if stored:
        run.write_flags(stored.replace(" ", "\n"))
    given = Settings("loop", loop.FLAGS, ["--preset=19x19", *flags])
    config = loop.build_config(loop_settings.fitted(given, run)[0])
    assert board_mix.all_sizes(config.board_mixes) == boards


def test_a_run_on_one_board_can_take_on_another_and_is_rated_on_both(commands, stored_run):
    before = stored_run.read_metrics()[-1]
    flags = (f"--base_dir={stored_run.root}", "--board_sizes=5,6", "--iterations=7", "--workers=1")
    result = commands.json("loop", *flags)
    line = stored_run.read_metrics()[-1]
    small, large = line["boards"]["5"], line["boards"]["6"]
    assert small["games"] > before["games"]
    assert small["games"] + large["games"] == line["games"]
    assert small["window"] + large["window"] == line["window"]
    assert (len(line["first_moves"]), len(large["first_moves"])) == (26, 37)
    assert large["evaluation_seconds"] <= line["evaluation_seconds"] - before["evaluation_seconds"]
    assert {size: own["elo"] for size, own in result["boards"].items()} == {
        "5": line["elo"],
        "6": large["elo"],
    }
    assert "On 6x6, generation 7 is about" in commands.out
    assert commands.json("status", stored_run.root)["boards"] == result["boards"]
    page = stored_run.report.read_text()
    for title in ("Elo above random play on 5x5", "Elo above random play on 6x6", "by board"):
        assert title in page

    del large["elo"]
    (found,), damage = metrics_file.parse(json.dumps(line).encode())
    assert ("boards" in found, damage) == (False, ["line 1 has an impossible 'boards'"])


def test_a_main_board_that_has_yet_to_be_played_is_rated_only_at_the_end(commands, tmp_path):
    flags = ("--preset=tiny", "--board_sizes=6/5@100000", "--iterations=2", "--workers=1")
    commands.json("loop", f"--base_dir={tmp_path}", *flags)
    first, last = RunDirectory(tmp_path).read_metrics()
    assert (bool(first["matches"]), bool(last["matches"])) == (False, True)
    assert first["evaluation_seconds"] == first["boards"]["6"]["evaluation_seconds"]
    (sentence,) = strength.sentences([first])
    assert sentence.startswith("On 6x6, generation 1 is about")
