"""A wheel, installed read-only and without extras, on a machine that has never run minigo."""

import json
import os
import re
import shutil
import subprocess
import sys

from minigo import version
from tests.helpers import BLUNDER, ROOT, fetch, serving

SOURCES = ("minigo", "preprocessing", "dual_net", "flags", "rl_loop")


def install(folder):
    source, wheels, python = folder / "source", folder / "wheels", folder / "env" / "bin" / "python"
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "train.py"):
        shutil.copy(ROOT / name, source)
    pip = (sys.executable, "-m", "pip", "--quiet")
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    subprocess.run(
        [
            python,
            "-I",  # With the checkout on PYTHONPATH, pip would find minigo installed already.
            *pip[1:],
            "install",
            "--no-compile",
            "-c",
            ROOT / "constraints.txt",
            *wheels.iterdir(),
        ],
        check=True,
    )
    return folder / "env"


def test_it_runs_outside_the_checkout_and_writes_nothing_into_itself(tmp_path):
    installed, home = install(tmp_path), tmp_path / "home"
    home.mkdir()
    (packages,) = installed.glob("lib/*/site-packages")

    assert all((packages / name / "py.typed").exists() for name in SOURCES)
    assert (packages / "train.py").exists()

    def own_files():
        found = (path for name in SOURCES for path in (packages / name).rglob("*"))
        return {path for path in found if "__pycache__" not in path.parts or ".nb" in path.name}

    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "NO_GCE_CHECK": "true"}

    def minigo(*arguments, input="", **variables):
        return subprocess.run(
            [installed / "bin" / "minigo", *arguments],
            **{"input": input, "cwd": home, "env": environment | variables, "timeout": 600},
            capture_output=True,
            text=True,
        )

    before = own_files()  # Permissions do not hold root back, so the files are compared too.
    subprocess.run(["chmod", "-R", "a-w", installed], check=True)
    try:
        assert minigo("--version").stdout == f"minigo {version.current()}\n"
        first = minigo("loop", "--base_dir=run", "--preset=tiny", "--iterations=1", "--json")
        assert json.loads(first.stdout.splitlines()[-1])["generation"] == 1, first.stderr
        assert "Compiling" in first.stderr
        assert 'id="board"' in (home / "run" / "report.html").read_text()

        engine = minigo("gtp", "--load_file=run", input="genmove b\nquit\n")
        assert (engine.returncode, engine.stdout[:2]) == (0, "= "), engine.stderr
        default = minigo("gtp", input="genmove b\nboardsize 19\n")
        assert re.fullmatch(r"= [C-G][3-7]\s+=\s+", default.stdout), default.stderr
        assert "was trained on" not in default.stderr

        (home / "a.sgf").write_text(BLUNDER)
        reviewed = minigo("review", "a.sgf", "--num_readouts=2", "--output=a.html")
        assert "class Inspector" in (home / "a.html").read_text(), reviewed.stderr
        program = [installed / "bin" / "minigo"]
        with serving("run", program=program, cwd=home, env=environment) as (url, _):
            assert b"class Study" in fetch(url)[1]
            assert b"Generation 1" in fetch(url.replace("?", "api/models?"), b"{}")[1]

        rated = minigo("rate", "bundled", "--num_readouts=1", "--max_games=16", "--workers=2")
        assert (rated.returncode, "reference:" in rated.stdout) == (0, True), rated.stderr

        again = minigo("evaluate", "run", "random", "--preset=tiny", NUMBA_DEBUG_CACHE="1")
        assert (again.returncode, again.stderr) == (0, "")
        assert "data loaded" in again.stdout
        assert "data saved" not in again.stdout

        for flags, package in {
            "--ray_address=local": "ray",
            "--keras_backend=jax": "jax",
            "--use_bt --cbt_project=p --cbt_instance=i --cbt_table=t": "google-cloud-bigtable",
        }.items():
            refusal = minigo("loop", f"--base_dir={package}", "--preset=tiny", *flags.split())
            assert refusal.returncode == 2
            assert f"{installed}/bin/python -m pip install '{package}>=" in refusal.stderr
        onnx = minigo("export", "--format=onnx", "--load_file=run", "--export_path=a.onnx")
        assert (onnx.returncode, "pip install 'onnx>=" in onnx.stderr) == (2, True), onnx.stderr
        assert own_files() == before
    finally:
        subprocess.run(["chmod", "-R", "u+w", installed], check=True)
        shutil.rmtree(installed)  # It holds all of TensorFlow.
