"""The loop with each kind of queue and of workers. Ray runs in other processes, on loopback."""

import collections
import contextlib
import importlib.util
import json
import re
import secrets
import shutil
import sys

import psutil
import pytest

from dual_net import checkpoint
from minigo import model_file
from minigo.match.score import Score
from preprocessing import shards
from rl_loop.run.run_directory import RunDirectory
from tests.cluster.test_bigtable_training import started
from tests.helpers import (
    MINIGO,
    ROOT,
    is_gone,
    replay_sgf,
    require,
    run_json,
    run_process,
    wait_until,
)
from tests.rl_loop.test_evaluate import engine


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path / "run")


@pytest.fixture
def ray():
    require(importlib.util.find_spec("ray"), "Ray")


def ids_in(*folders):
    paths = (path for folder in folders for path in folder.rglob("*.zz"))
    return [game.game_id for path in paths for game in shards.read(path).games]


@pytest.mark.parametrize(("queue", "workers"), [("files", "ray"), ("bigtable", "processes")])
def test_a_tiny_loop_completes(request, commands, run, queue, workers):
    flags = ["loop", f"--base_dir={run.root}", "--preset=tiny", "--iterations=2", "--workers=2"]
    if queue == "bigtable":
        table = request.getfixturevalue("table")
        flags += table.flags
    if workers == "ray":
        request.getfixturevalue("ray")
        result = run_json(*flags, "--ray_address=local")
    else:
        result = commands.json(*flags)
    stored = ids_in(run.selfplay, run.holdout)
    if queue == "bigtable":
        assert not ids_in(run.selfplay)
        stored += table.game_ids()
        assert table.open().read_wait_cell() == table.open().latest_game_number
    assert result["games"] == len(stored) == len(set(stored)) >= 96
    assert model_file.load(run.model(2)).step > 0
    # The last generation plays its 8 games, and as many more pairs as its time allows.
    assert Score.of(run.read_metrics()[-1]["matches"][0]).games in range(8, 1010, 2)
    assert [replay_sgf(path.read_bytes()) for path in run.sgf.rglob("*.sgf")]

    if queue == "bigtable":
        window = run.read_metrics()[-1]["window"]
        result = commands.json("loop", f"--base_dir={run.root}", "--iterations=3")
        assert f"with {window:,} positions in the window" in commands.out
        assert result["games"] == len(table.game_ids()) + len(ids_in(run.holdout))


@pytest.mark.parametrize(
    ("queue", "workers"), [("files", "processes"), ("bigtable", "processes"), ("bigtable", "ray")]
)
def test_a_loop_on_several_boards_is_killed_and_goes_on(request, run, queue, workers):
    flags = ["loop", f"--base_dir={run.root}", "--preset=tiny", "--board_sizes=5:2,7/5,6,7@90"]
    flags += ["--workers=2", "--fair_komi", "--handicap_pct=0.2", "--odd_opening_pct=0.3"]
    table = request.getfixturevalue("table") if queue == "bigtable" else None
    flags += table.flags if table else []
    if workers == "ray":
        request.getfixturevalue("ray")
        flags.append("--ray_address=local")

    with started(*MINIGO, *flags) as loop:
        wait_until(lambda: len(run.read_metrics()) >= 3 or loop.poll() is not None)
        assert loop.poll() is None, loop.stderr.read()
        everyone = psutil.Process(loop.pid).children(recursive=True)
        # Ray's own two agents wait a minute for their node to come back. They write nothing here.
        ours = [x for x in everyone if is_gone(x) or not x.name().endswith("Agent")]
        loop.kill()
        wait_until(lambda: all(map(is_gone, ours)), seconds=60)
    history, stored = run.read_metrics(), checkpoint.load(run.work_dir)
    last = stored.notes["loop"]["generation"] + 2
    done = run_process("loop", f"--base_dir={run.root}", f"--iterations={last}", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    result, lines = json.loads(done.stdout.splitlines()[-1]), run.read_metrics()

    assert f"with {stored.notes['loop']['line']['window']:,} positions in the window" in done.stdout
    assert lines[: len(history)] == history
    assert [list(lines[at]["boards"]) for at in (0, -1)] == [["5", "7"], ["5", "6", "7"]]
    assert model_file.load(run.model(last)).board_sizes == (5, 6, 7)
    assert list(result["boards"]) == ["5", "6", "7"]
    found = [shards.read(path) for path in run.root.rglob("*.zz")]
    if table:
        reader = table.reader()
        found += [x for games in iter(reader.take, None) for x in reader.read_each_shape(games)]
    games = {game.game_id: shard.shape.board_size for shard in found for game in shard.games}
    assert result["games"] == len(games) == sum(len(shard.games) for shard in found)
    counted = {int(size): board["games"] for size, board in lines[-1]["boards"].items()}
    assert counted == collections.Counter(games.values())


def test_bouts_on_ray_play_as_they_do_here_and_a_faulty_engine_gets_one_line(ray, commands):
    match = ("evaluate", "reference:tiny22-4", "reference:tiny26-4", "--num_evaluation_games=64")
    flags = ("--sprt=-1,1", "--seed=1", "--workers=2")
    assert run_json(*match, *flags, "--ray_address=local") == commands.json(*match, *flags)
    faulty = run_process("rate", "bundled", engine("babble"), "--ray_address=local")
    assert (faulty.returncode, faulty.stderr.count("\n")) == (2, 1), faulty.stderr
    assert "not GTP" in faulty.stderr


def test_ray_workers_get_the_custom_files_text_and_never_read_it(ray, run, tmp_path):
    path = tmp_path / "mine.py"
    text = (ROOT / "tests" / "custom_network.py").read_text()
    path.write_text(f"{text}\nimport pathlib\npathlib.Path(__file__).unlink(missing_ok=True)\n")
    flags = ("--preset=tiny", "--iterations=1", "--workers=1", "--ray_address=local")
    assert run_json("loop", f"--base_dir={run.root}", f"--custom={path}", *flags)["games"] >= 48
    assert not path.exists()
    assert model_file.load(run.root).config.custom_trunk
    assert run.read_metrics()[-1]["matches"]


def test_a_run_outlives_its_nodes_and_uses_one_that_joins(ray, run, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # The driver stays on loopback.
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(started(sys.executable, "-m", "tests.cluster.three_nodes"))
        stack.callback(cluster.communicate, timeout=60)

        def order(word):
            print(word, file=cluster.stdin, flush=True)
            assert cluster.stdout.readline() == "done\n"

        flags = ("--preset=tiny", "--iterations=12", "--sgf_every=1", "--json")
        address = f"--ray_address={cluster.stdout.readline().strip()}"
        loop = stack.enter_context(
            started(*MINIGO, "loop", f"--base_dir={run.root}", address, *flags)
        )
        for generation in (1, 2):  # In the end only the new node can finish the run.
            wait_until(lambda g=generation: len(run.read_metrics()) >= g or loop.poll() is not None)
            order("kill")
        assert len(run.read_metrics()) < 10
        order("add")
        output, errors = loop.communicate(timeout=240)
    assert loop.returncode == 0, errors
    assert "Workers: 2, on Ray" in output
    assert errors.count("starting another") >= 2  # A successor may land on a dying node.
    result, stored = json.loads(output.splitlines()[-1]), ids_in(run.selfplay, run.holdout)
    assert result["generation"] == 12
    assert result["games"] == len(stored) == len(set(stored))
    players = {replay_sgf(path.read_bytes())[0].get("PB") for path in run.sgf.rglob("*.sgf")}
    assert len(players) > 3  # Each names the step of its weights.


def test_endless_selfplay_feeds_a_loop_that_has_no_workers(run):
    flags = ("--preset=tiny", "--iterations=3", "--workers=0", "--komi=2", "--komi_stddev=0")
    flags += ("--grow=1:1x24:64", "--sample_reuse=0.4")  # Growth multiplies the reuse by 8.
    with started(*MINIGO, "loop", f"--base_dir={run.root}", *flags) as loop:
        wait_until(lambda: run.selfplay_weights.exists() or loop.poll() is not None)
        feed = ("selfplay", f"--load_file={run.root}", "--run_forever", "--workers=1")
        with started(*MINIGO, *feed) as feeder:
            assert loop.wait(240) == 0

            def roots():
                return [replay_sgf(path.read_bytes())[0] for path in run.sgf.rglob("*.sgf")]

            newest = f"minigo, step {model_file.load(run.root).step}"
            wait_until(lambda: newest in {root.get("PB") for root in roots()})
            feeder.terminate()
            assert feeder.wait(60) == 0
    assert {root.get("KM") for root in roots()} == {2}
    assert ids_in(run.holdout)
    first, *_, last = (shards.read(path).games[0] for path in sorted(run.selfplay.rglob("*.zz")))
    assert first.evaluations / first.length < 9 < last.evaluations / last.length


def test_the_benchmark_has_every_row(ray, table):
    flags = ("--preset=tiny", "--num_games=8", "--workers=1", "--ray_address=local", *table.flags)
    rows = run_json("benchmark", "cluster", "--benchmark_seconds=0.1", *flags)["rows"]
    names = (
        "one_worker local_workers ray_workers ray_relay ray_intake file_intake plain_reader "
        "sampling bigtable_write bigtable_intake workers_10 workers_100 workers_1000 "
        "generations_50 generations_5000"
    )
    assert [row["name"] for row in rows] == names.split()
    assert all(row["per_second"] > 0 for row in rows)
    assert [(row["simulated"], row["lost"], row["doubled"]) for row in rows[-5:]] == [
        (True, 0, 0)
    ] * 5


def test_an_address_without_ray_is_refused_at_once(ray, commands, run):
    for address, message in [("127.0.0.1:1", "refused"), ("head", "HOST:PORT")]:
        line = commands.refusal("loop", f"--base_dir={run.root}", f"--ray_address={address}")
        assert message in line
    assert not run.flags.exists()


def test_local_ray_talks_to_loopback_only(ray, model, tmp_path):
    tracer = [require(shutil.which("strace"), "strace"), "-f", "--seccomp-bpf", "-qq"]
    tracer += ["-e", "trace=connect,bind,sendto", "-o", str(tmp_path / "trace"), *MINIGO]
    flags = (f"--load_file={model}", f"--selfplay_dir={tmp_path}", "--num_games=9", "--workers=1")
    assert run_json("selfplay", *flags, "--ray_address=local", program=tracer)["games"] == 9
    assert len(ids_in(tmp_path)) == 9
    hosts = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(.*?)"', (tmp_path / "trace").read_text())
    assert hosts
    assert set(hosts) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
