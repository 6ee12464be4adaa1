"""Small builders that many tests share."""

import contextlib
import dataclasses
import http.client
import itertools
import json
import os
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import numpy as np
import psutil
import pytest
from sgfmill import boards, sgf

from minigo import architecture, board_weights, model_file, weight_ties
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.go.position import Position
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.selfplay import SelfPlay
from preprocessing import schema
from rl_loop.evaluation import engines
from rl_loop.run import snapshots
from tests.reference.go import NaiveGame

ROOT = Path(__file__).parents[1]
STORED_RUN = ROOT / "tests" / "stored" / "version_1" / "run"  # six generations on 5x5
MINIGO = [sys.executable, "-m", "rl_loop"]
CUSTOM = f"--custom={ROOT / 'tests' / 'custom_network.py'}"
DOCTOR = ("doctor", "--preset=tiny", "--benchmark_seconds=0.01")
TINY = NetworkConfig(board_size=5, trunk_layers=1, conv_width=16, fc_width=16)
SMALLEST_SYMMETRIC = dataclasses.replace(TINY, architecture="symmetric")
SYMMETRIC = dataclasses.replace(SMALLEST_SYMMETRIC, trunk_layers=3)  # It has a view.
HOSTILE = "</script><img src=x onerror=alert(1)> {{ 7 * 7 }} é"
# A sound opening, but for Black's fifth move in the corner.
BLUNDER = "(;GM[1]SZ[9]KM[7.5]RU[Chinese];B[ee];W[eg];B[fg];W[fh];B[aa];W[ff];B[gg];W[ef])"


def require(found, what):
    """In CI a real component must be there."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def shared(name):
    """A folder of other programs' files beside the checkout, if there is one."""
    folder = ROOT.parent / "shared" / name
    return folder if folder.is_dir() else pytest.skip(f"there is no ../shared/{name}")


def require_gnugo():
    return require(engines.find_gnugo(), "GNU Go")


def drawn(diagram, to_play=1, komi=0.0):
    """The position in a diagram of X (Black), O (White) and dots, reached by legal moves."""
    rows = [line.split() for line in diagram.strip().splitlines()]
    position, points = Position(len(rows), komi), list(itertools.chain(*rows))
    black, white = ([i for i, point in enumerate(points) if point == mark] for mark in "XO")
    for pair in itertools.zip_longest(black, white, fillvalue=len(points)):
        for action in pair:
            position.play(action)
    if position.to_play != to_play:
        position.play(len(points))
    position.board.passes = 0  # Those passes only set up the board.
    assert position.stones.ravel().tolist() == ["O.X".index(point) - 1 for point in points]
    return position


def random_game(size, seed, length, fill_eyes=True):
    """Yields the same growing game as (Position, NaiveGame), before each move."""
    rng = np.random.default_rng(seed)
    position, naive = Position(size), NaiveGame(size)
    for _ in range(length):
        yield position, naive
        moves = np.flatnonzero(position.legal_moves()[:-1]).tolist()
        if not fill_eyes:
            moves = [move for move in moves if not naive.is_true_eye(divmod(move, size))]
        action = int(rng.choice(moves)) if moves and rng.random() > 0.05 else size * size
        position.play(action)
        naive = naive.play(action)


def lively_model(config=TINY, seed=0):
    """A random model in which every weight matters, unlike a fresh one."""
    return enlivened(model_file.untrained(config, seed), seed)


def enlivened(model, seed=0):
    rng = np.random.default_rng(seed)
    config, weights = model.config, model.weights
    for name, weight in weights.items():
        if name.endswith(("gamma", "moving_variance")):
            weight *= rng.uniform(0.6, 1.4, weight.shape)
        elif name.endswith(("beta", "moving_mean", "bias")):
            weight += rng.normal(0, 0.2, weight.shape)
        elif ("head" in name or "komi" in name) and not config.is_minigo:
            weight *= 8
    return model_file.Model(config, weights)


def model_for_boards(config, sizes):
    """A lively model whose boards differ in all that they keep apart."""
    weights = lively_model(config).weights
    for size in sizes:
        own = lively_model(config, seed=size).weights
        weights |= {f"{x}@{size}": own[x] for x in filter(board_weights.is_kept_apart, own)}
    return model_file.Model(config, board_weights.with_plain_names_for(weights, config.board_size))


def asymmetry(model, examples):
    """The most that a turn of the board changes any output, beside that output's largest value."""
    evaluator, planes, komi = CpuEvaluator(model), examples.planes[:16], examples.komi[:16]
    boards = planes.shape[:3]

    def outputs(turn):
        found = evaluator.raw_outputs(np.ascontiguousarray(turn(planes)), komi)
        maps = [found.policy[:, :-1].reshape(boards), found.ownership.reshape(boards)]
        return maps, [found.policy[:, -1], found.value, found.score]

    (maps, numbers), worst = outputs(lambda x: x), 0.0
    for turn in (lambda x: np.rot90(x, axes=(1, 2)), lambda x: x[:, ::-1]):
        wanted, found = [*map(turn, maps), *numbers], itertools.chain(*outputs(turn))
        for one, other in zip(wanted, found, strict=True):
            worst = max(worst, np.abs(one - other).max() / np.abs(one).max())
    return worst


def assert_tied(config, weights):
    for name, tie in architecture.ties(config).items():
        nearest = weight_ties.tied(weights[name], tie, np.take, np.reshape)
        np.testing.assert_allclose(weights[name], nearest, atol=1e-4, err_msg=name)


def play_games(count, size=5, seed=0, input_features="tactical", **settings):
    config = SelfPlayConfig(board_size=size, **settings)
    games = SelfPlay(config, SearchConfig(num_readouts=4), np.random.default_rng(seed), count)
    network = dataclasses.replace(TINY, input_features=input_features)
    evaluator, finished = CpuEvaluator(model_file.untrained(network, 0)), []
    while not games.done:
        finished += games.step(evaluator)
    return finished


def twin_batches(examples, steps, size):
    """Two batches for each step, with the same positions but other targets.

    Batch norm then sees the same statistics in each as in both together.
    """
    batches = []
    for step in range(steps):
        first, other = (
            schema.select(examples, slice(at * size, (at + 1) * size)) for at in (step, step + 9)
        )
        twin = other._replace(planes=first.planes, komi=first.komi, legal=first.legal)
        # The two sides' large errors in the score could cancel, and leave its bias where it was.
        twin = twin._replace(score=abs(twin.score))
        batches += [first, twin._replace(policy=first.legal / first.legal.sum(1, keepdims=True))]
    return batches


def assert_same_update(start, ours, theirs, tolerance=1e-3):
    """Each tensor that the optimiser moves, to within a share of its change."""
    for name, before in start.items():
        if "moving_" not in name:
            change, error = (np.linalg.norm(theirs[name] - x) for x in (before, ours[name]))
            assert error < tolerance * change, (name, error, change)


def replay_sgf(data):
    """Replays a game on sgfmill's board. Returns the root node, that board and the actions."""
    record = sgf.Sgf_game.from_bytes(data)
    size, actions = record.get_size(), []
    board = boards.Board(size)
    for number, node in enumerate(record.get_main_sequence()[1:]):
        colour, point = node.get_move()
        assert colour == "bw"[number % 2]
        if point:
            board.play(*point, colour)
            assert board.get(*point) == colour, "suicide"
        actions.append((size - 1 - point[0]) * size + point[1] if point else size * size)
    return record.get_root(), board, actions


def run_process(*arguments, program=MINIGO, cwd=ROOT, **options):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, cwd=cwd, **options)


def run_json(*arguments, stderr="", **options):
    """Runs a command in a new process. It must succeed and have nothing else on stderr."""
    done = run_process(*arguments, "--json", **options)
    assert (done.returncode, done.stderr) == (0, stderr), done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@contextlib.contextmanager
def serving(*arguments, program=MINIGO, **options):
    """Runs `minigo play`, and yields its address and its process."""
    command = [*program, "play", "--nobrowser", *map(str, arguments)]
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Play at "), process.stderr.read()
            yield line.split()[-1], process
        finally:
            process.kill()


def fetch(url, body=None, **headers):
    """The status and the body of a reply from this machine, whatever proxy is set."""
    parts = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("POST" if body else "GET", f"{parts.path}?{parts.query}", body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(process):
    """Of a `psutil.Process`."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_keeps_to_the_reuse(run, most_unspent, reuse=1.5):
    """Each generation but the last has trained on all that its games have earned, and no more.

    A line's own `positions` would not do: they include held-out games, which are read ahead.
    """
    *closed, _ = run.read_metrics()
    assert closed
    for line in closed:
        earned = reuse * snapshots.load(run, line["generation"]).state.selfplay.positions
        assert 0 <= earned - line["examples"] < most_unspent, (earned, line)


def assert_trained_on_5_and_7(weights):
    """Only a board's own batches move its biases, and part its statistics from the other's."""
    assert all(weights[f"summary/bias@{size}"].any() for size in (5, 7))
    assert (weights["stem_bn/moving_mean@5"] != weights["stem_bn/moving_mean@7"]).any()


def assert_healthy(result, device):
    """Of `minigo doctor`. Returns its checks by name."""
    checks = {check["name"]: check for check in result["checks"]}
    assert result["ok"], checks
    assert (len(checks), checks["device"]["figures"]["device"]) == (9, device)
    assert {name for name in checks if checks[name]["status"] != "passed"} <= {"selfplay"}
    return checks
