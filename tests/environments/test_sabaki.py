import json
import os
import shutil
from pathlib import Path

from tests.gtp.conftest import PROGRAM
from tests.helpers import ROOT, require, run_process


def test_sabakis_client_drives_an_analysis_and_a_game(model):
    modules = ROOT / ".venvs" / "node" / "node_modules"
    require(shutil.which("node") and modules.exists(), "@sabaki/gtp (see `make test-integration`)")
    done = run_process(
        *(Path(__file__).with_name("sabaki.js"), PROGRAM, "gtp", f"--load_file={model}"),
        *("--num_readouts=30", "--seed=1"),
        program=["node"],
        env=os.environ | {"NODE_PATH": str(modules)},
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert len(result["analysis"]) >= 2
    assert len(result["moves"]) > 10
    assert result["score"][:2] in ("B+", "W+")
    assert result["white"] == result["moves"][0].replace("pass", "")
