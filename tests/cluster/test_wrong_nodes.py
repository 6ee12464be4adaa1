"""A node with the wrong minigo, and a wrong token, each get one line."""

import importlib.util
import json
import re
import secrets
import shutil
import signal

import pytest

from tests.cluster.ray_hosts import ray_hosts
from tests.helpers import ROOT, require
from tests.released.listing import PACKAGES

MATCH = ("evaluate", "reference:tiny22-4", "reference:tiny26-4", "--num_evaluation_games=8")
OTHER = r"has another version of minigo \(source \w{8} instead of \w{8}\)"


@pytest.fixture
def cluster(tmp_path):
    require(importlib.util.find_spec("ray"), "Ray")
    with ray_hosts(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def other_minigo(tmp_path):
    """A copy with the same version number, whose actors answer in another form."""
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, tmp_path / "other" / package, ignore=ignore)
    actor = tmp_path / "other" / "rl_loop" / "workers" / "ray_actor.py"
    actor.write_text(f"{actor.read_text()}\nNews = tuple\n")
    return str(tmp_path / "other")


def without(module, folder):
    """A path for Python on which `module` cannot be imported."""
    (folder / module).mkdir()
    (folder / module / "sitecustomize.py").write_text(f"import sys; sys.modules['{module}'] = None")
    return f"{folder / module}:{ROOT}"


def refusal(job):
    assert job.process.wait(120) == 2, job.err
    (line,) = job.err.splitlines()
    return line


def test_a_wrong_token_or_only_wrong_nodes_end_a_command(cluster, model, other_minigo, tmp_path):
    cluster.await_start(
        cluster.join(cluster.boot("old"), PYTHONPATH=other_minigo),
        cluster.join(cluster.boot("bare"), PYTHONPATH=without("minigo", tmp_path)),
    )
    selfplay = ("selfplay", f"--load_file={model}", f"--selfplay_dir={cluster.runs}")
    loop, wrong = ("loop", f"--base_dir={cluster.runs / 'run'}"), secrets.token_hex(32)
    for command in (selfplay, MATCH, loop):
        line = refusal(cluster.minigo(*command))
        assert re.search(rf"Ray node old \(192.0.2.2\) {OTHER}", line)
        assert "Ray node bare (192.0.2.3) has no minigo" in line
        line = refusal(cluster.minigo(*command, RAY_AUTH_TOKEN=wrong))
        assert "Ray refused this machine's token; set RAY_AUTH_TOKEN" in line
    assert "has no token" in refusal(cluster.minigo(*selfplay, RAY_AUTH_TOKEN=None))
    unsigned = cluster.minigo(*selfplay, RAY_AUTH_TOKEN=None, RAY_AUTH_MODE="disabled")
    assert "RAY_AUTH_MODE" in refusal(unsigned)
    assert not list(cluster.runs.rglob("*.flags"))

    # Ray's own command turns a node away, and ends its traceback with the cause.
    stranger = cluster.join(cluster.boot("stranger"), RAY_AUTH_TOKEN=wrong)
    assert stranger.process.wait(120) != 0
    assert "token is missing or incorrect" in stranger.err.splitlines()[-1]


def test_wrong_nodes_are_named_once_and_left_unused(cluster, model, other_minigo, tmp_path):
    cluster.await_start(
        cluster.join(cluster.boot("good")),
        cluster.join(cluster.boot("broken"), PYTHONPATH=without("numba", tmp_path)),
    )
    flags = (f"--load_file={model}", f"--selfplay_dir={cluster.runs}", "--games_per_shard=64")
    selfplay = cluster.minigo("selfplay", *flags, "--run_forever", "--workers=2", "--json")
    selfplay.wait_until(lambda: "broken" in selfplay.err and any(cluster.runs.rglob("*.zz")))
    match = cluster.minigo(*MATCH, "--json")
    match.wait_until(lambda: "broken" in match.err)

    # An actor and a bout now wait for room, and this node has some.
    cluster.join(cluster.boot("late"), PYTHONPATH=other_minigo)
    for job in (selfplay, match):
        job.wait_until(lambda job=job: "late" in job.err)
    selfplay.send_signal(signal.SIGTERM)
    for job in (selfplay, match):
        assert job.process.wait(120) == 0, job.err
        broken, late = job.err.splitlines()
        assert re.search(r"broken \(192.0.2.3\) has an incomplete minigo .*numba", broken)
        assert re.search(rf"late \(192.0.2.4\) {OTHER} and will not be used", late)
    assert json.loads(selfplay.out.splitlines()[-1])["games"] >= 64
    assert json.loads(match.out.splitlines()[-1])["games"] == 8
