"""`rate`, `calibrate` and `evaluate --sprt`, with real games."""

import dataclasses
import json
import shutil
import signal
import subprocess

import psutil
import pytest

from minigo import model_file
from minigo.config import SearchConfig
from rl_loop.evaluation import scale
from rl_loop.tournament import entries
from rl_loop.tournament.contestants import Contestant
from tests.helpers import MINIGO, ROOT, STORED_RUN, is_gone, replay_sgf, require_gnugo, wait_until
from tests.rl_loop.test_evaluate import engine
from tests.strength.simulation import SCALE, UNTRAINED

QUICK = ("--num_readouts=4", "--workers=1", "--seed=1")


def test_a_reference_model_is_rated_where_the_scale_has_it(commands):
    reference = SCALE.references[6]
    model, readouts = scale.FOLDER / reference.model, reference.search.num_readouts
    result = commands.json("rate", model, "random", *QUICK, f"--num_readouts={readouts}")
    ours, random = result["rows"]
    assert (ours["name"], random["name"], result["scale"]) == (str(model), "random", "9x9")
    assert ours["rating_high"] - ours["rating_low"] <= 120
    assert ours["rating"] == pytest.approx(reference.rating, abs=100)
    assert random["rating"] == SCALE.ratings["random"]
    assert "reference:" in commands.out


def test_another_board_is_rated_around_its_mean_and_goes_on_from_its_folder(commands, tmp_path):
    folder = f"--eval_sgf_dir={tmp_path / 'games'}"
    first = commands.json("rate", STORED_RUN / "models", *QUICK, folder, "--max_games=16")
    assert [row["name"][-18:-12] for row in first["rows"]] == ["000000", "000006"]
    assert first["rows"][1]["rating"] == -first["rows"][0]["rating"] > 0
    assert "wider than ±60" in commands.out
    games = [replay_sgf(path.read_bytes()) for path in (tmp_path / "games").glob("*.sgf")]
    assert len(games) == first["games"] == 16

    renamed = shutil.copytree(STORED_RUN / "models", tmp_path / "renamed")
    (tmp_path / "games" / "results" / "cut.json").write_text('{"format_version": 1, "wins"')
    assert commands.json("rate", renamed, *QUICK, folder, "--max_games=24")["games"] == 24
    assert len(list((tmp_path / "games").glob("*.sgf"))) == 24
    assert "cut.json is not used" in commands.err
    deeper = commands.json("rate", renamed, *QUICK, folder, "--max_games=8", "--num_readouts=5")
    assert deeper["games"] == 8

    (tmp_path / "games" / "results" / "cut.json").write_text('{"format_version": 2}')
    assert "upgrade minigo" in commands.refusal("rate", renamed, folder)


def test_a_run_alone_stands_for_its_generations_and_among_others_for_its_newest(tmp_path):
    for number in range(41):
        model_file.save(UNTRAINED, tmp_path / "models" / f"{number:06d}.safetensors")

    def generations(*names):
        players = entries.contestants(list(map(str, names)), SearchConfig())
        return [int(player.name[-18:-12]) for player in players if player.model]

    alone = generations(tmp_path)
    assert (len(set(alone)), alone[:2], alone[-1]) == (12, [1, 2], 40)
    assert generations(tmp_path, "random") == [40]
    assert generations(tmp_path / "models") == list(range(41))


def test_katago_with_another_network_is_not_the_one_on_the_scale(tmp_path, monkeypatch):
    (tmp_path / "katago").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for network, is_calibrated in (("g170-b6c96-s1.bin.gz", True), ("b18.bin.gz", False)):
        (tmp_path / network).touch()
        monkeypatch.setenv("KATAGO_MODEL", str(tmp_path / network))
        assert bool(SCALE.landmark(Contestant.parse("katago", SearchConfig()).key)) == is_calibrated


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rate"], "name some players"),
        (["rate", "no/such/model"], "does not exist"),
        (["rate", "reference:none"], "choose from reference:"),
        (["rate", STORED_RUN / "models" / "000006.safetensors"], "name two different players"),
        (["rate", "bundled", "--komi=0.5"], "no reference players"),
        (["rate", *["random"] * 201], "at most 200 players"),
        (["rate", "bundled", "--ray_cpus_per_worker=2"], "needs a --ray_address"),
        (["rate", "random", engine("babble"), "--board_size=5", "--workers=1"], "not GTP"),
        (["evaluate", "random", "random", "--sprt=30,0"], "two rising leads"),
        (["evaluate", "random", "random", "--sprt=nan"], "two rising leads"),
        (["calibrate", "no/such.json"], "cannot read"),
        (["calibrate", ROOT / "README.md"], "does not describe a scale"),
    ],
)
def test_wrong_input_gets_one_line(commands, arguments, message):
    assert message in commands.refusal(*arguments)


def test_a_sequential_test_ends_a_match_as_soon_as_it_can(commands):
    won = commands.json("evaluate", STORED_RUN, "random", "--sprt=0,100", *QUICK)
    assert (won["sprt"], won["games"]) == ("passed", 32)
    assert (
        commands.json("evaluate", "random", STORED_RUN, "--sprt=-50,50", *QUICK)["sprt"] == "failed"
    )
    short = ("--sprt=0,5", "--num_evaluation_games=7")
    cut = commands.json("evaluate", STORED_RUN, STORED_RUN, *short, *QUICK)
    assert (cut["sprt"], cut["games"]) == ("undecided", 7)


def test_a_small_scale_is_calibrated_against_gnu_go(commands, tmp_path):
    require_gnugo()
    shutil.copy(STORED_RUN / "models" / "000006.safetensors", tmp_path / "six")
    references = (SCALE.references[0], scale.Reference("reference:six", "six", SearchConfig(4)))
    gnu_go = dataclasses.replace(SCALE.landmarks[0], opponents=("reference:six",))
    draft, target = tmp_path / "draft.json", tmp_path / "5x5.json"
    draft.write_bytes(scale.dumps(scale.Scale(5, 7.5, 2, references, (gnu_go,))))
    flags = (f"--export_path={target}", "--num_evaluation_games=16", "--workers=1", "--seed=1")
    assert commands.json("calibrate", draft, *flags)["games"] == 16 + 4
    found = scale.read(target)
    assert found.ratings["random"] < found.ratings["reference:six"]
    assert found.landmarks[0].rating == 1800


@pytest.mark.integration
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_tournament_in_processes_is_stopped_and_leaves_none_behind(commands, tmp_path, ending):
    arguments = ["rate", "bundled", "--num_readouts=1", f"--eval_sgf_dir={tmp_path}", "--workers=2"]
    command = [*MINIGO, *arguments, "--rating_margin=5"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(list(tmp_path.glob("results/[!.]*.json"))) >= 3)
        children = psutil.Process(process.pid).children()
        process.send_signal(ending)
        wait_until(lambda: all(map(is_gone, children)))
        output = process.stdout.read()
    assert ("Rating" in output, process.returncode) in ((True, 130), (False, -signal.SIGKILL))
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("results/[!.]*.json")]
    result = commands.json(*arguments, "--max_games=2")
    assert result["games"] == sum(x["wins"] + x["losses"] for x in stored) >= 24
