import json
import os
import shutil
from pathlib import Path

from tests.gtp.conftest import PROGRAM
from tests.helpers import BLUNDER, ROOT, require, run_process


def node(*arguments):
    modules = ROOT / ".venvs" / "node" / "node_modules"
    require(shutil.which("node") and modules.exists(), "Sabaki (see `make test-integration`)")
    done = run_process(*arguments, program=["node"], env=os.environ | {"NODE_PATH": str(modules)})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_sabakis_reader_opens_a_review(commands, tmp_path):
    source, review = tmp_path / "game.sgf", tmp_path / "review.sgf"
    source.write_bytes(BLUNDER.replace("B[aa]", "B[aa]C[代表 [3d\\]]CA[SJIS]").encode("cp932"))
    commands.json("review", source, f"--output={review}")
    script = "console.log(JSON.stringify(require('@sabaki/sgf').parseFile(process.argv[1])))"
    (fork,) = node("-e", script, review)
    for _ in range(4):
        fork = fork["children"][0]
    played, better = (child["data"] for child in fork["children"])
    assert played["B"] == ["aa"] != better["B"]
    assert played["C"][0].startswith("代表 [3d]\n\nWhite leads by ")


def test_sabakis_client_drives_an_analysis_and_a_game(model):
    engine = (PROGRAM, "gtp", f"--load_file={model}", "--num_readouts=30", "--seed=1")
    result = node(Path(__file__).with_name("sabaki.js"), *engine)
    assert len(result["analysis"]) >= 2
    assert len(result["moves"]) > 10
    assert result["score"][:2] in ("B+", "W+")
    assert result["white"] == result["moves"][0].replace("pass", "")
