"""What goes on beside training, and that the trainer does not wait for it."""

import dataclasses
import errno
import functools
import threading
from concurrent.futures import Future

import numpy as np
import pytest

from flags.settings import Settings
from minigo import files, model_file
from minigo.board_mix import BoardMix
from minigo.errors import NewerFormatError
from preprocessing import schema, shards
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader, QueueWriter
from preprocessing.mixed_window import MixedWindow
from preprocessing.schema import Shape
from rl_loop import loop
from rl_loop.background import read_ahead
from rl_loop.background.lane import Lane
from rl_loop.background.read_ahead import ReadAhead
from rl_loop.background.sampler import Sampler
from rl_loop.benchmarks.simulation import measure, workers
from rl_loop.benchmarks.simulation.measure import Setting
from rl_loop.benchmarks.simulation.trainer import StandInTrainer
from rl_loop.commands import loop as loop_command
from rl_loop.replay import Intake, Replay
from rl_loop.report.live import LiveReport
from rl_loop.run.heartbeat import Heartbeat
from rl_loop.run.housekeeping import Housekeeper
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.workers import handout
from tests.helpers import TINY, wait_until

SHAPE = Shape.of(TINY)


@pytest.fixture
def config():
    flags = ["--preset=tiny", "--workers=20", "--eval_share=0.2"]
    return loop_command.build_config(Settings("loop", loop_command.FLAGS, flags))


def test_a_lane_keeps_the_order_and_does_nothing_after_a_failure():
    done, may_start = [], threading.Event()
    with Lane("test") as lane:
        for job in (may_start.wait, lambda: done.append(1), lambda: 1 / 0, lambda: done.append(2)):
            lane.submit(job)
        assert (lane.pending, done) == (4, [])
        may_start.set()
        for ask in (lane.wait, lane.check, functools.partial(lane.submit, print)):
            with pytest.raises(ZeroDivisionError):
                ask()
    assert done == [1]


def replay_of(folder, intake):
    return Replay(QueueReader(folder, intake.cursor), intake, WindowConfig(), SHAPE, pytest.fail)


def test_games_that_were_only_read_ahead_are_bounded_and_come_again(tmp_path, games, monkeypatch):
    monkeypatch.setattr(read_ahead, "_LEAST_POSITIONS", 3 * len(games[0].value))
    writer, intake = QueueWriter(tmp_path, "abc"), Intake()
    for _ in range(10):
        writer.put(games[:1])
    with ReadAhead(replay_of(tmp_path, intake)) as ahead:
        wait_until(ahead.take)
        wait_until(lambda: ahead.replay.reader.cursor == {"abc": 4})
        assert ahead.take_rest(most_shards=8) == 0
    assert (ahead.replay.reader.cursor, ahead.backlog()) == ({"abc": 4}, 9)
    assert (intake.cursor, intake.games, ahead.seconds > 0) == ({"abc": 1}, 1, True)
    with ReadAhead(replay_of(tmp_path, intake)) as ahead:
        assert ahead.take_rest(most_shards=9) == 9 * len(games[0].value)


def test_a_shard_is_read_even_if_the_backlog_does_not_show_it(tmp_path, games, monkeypatch):
    monkeypatch.setattr(QueueReader, "backlog", lambda self: 0)  # As a table's gaps do not.
    with ReadAhead(replay_of(tmp_path, intake := Intake())) as ahead:
        QueueWriter(tmp_path, "abc").put(games)
        wait_until(ahead.take)
    assert intake.games == len(games)


def test_a_failure_to_read_comes_after_the_games_before_it(tmp_path, games, monkeypatch):
    writer, intake = QueueWriter(tmp_path, "abc"), Intake()
    writer.put(games)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "FORMAT_VERSION", 2)
        writer.put(games)
    with ReadAhead(replay_of(tmp_path, intake)) as ahead, pytest.raises(NewerFormatError):
        wait_until(lambda: ahead.take() < 0)
    assert (intake.cursor, intake.games) == ({"abc": 1}, len(games))


@pytest.mark.parametrize(("ahead", "scores"), [(16, [1, 1, 2]), (0, [2, 2, 2])])
def test_a_turns_batches_are_drawn_during_the_last_only_if_asked(examples, ahead, scores):
    def fill(score):
        for _ in range(10):
            window.add(examples._replace(score=np.full_like(examples.score, score)))

    windows = MixedWindow(WindowConfig(window_scale=50), SHAPE, BoardMix.single(5), {})
    window = windows.by_board[5]
    with Lane("test") as lane:
        sampler = Sampler(windows, np.random.default_rng(0), lane, batches_on_a_board=4)
        fill(1)
        sampler.sample(8)
        sampler.begin_turn(examples_in_next=ahead)
        lane.wait()
        fill(2)
        sampler.begin_turn(examples_in_next=0)
        assert [sampler.sample(8).score.mean() for _ in range(3)] == scores


@pytest.mark.parametrize("receivers", [100, 1000, 10_000])
def test_the_traffic_of_weights_does_not_grow_with_the_workers(tmp_path, config, receivers):
    run, now, model, given = RunDirectory(tmp_path), [0.0], model_file.untrained(TINY, 0), 0
    config = dataclasses.replace(config, workers=receivers)
    out = handout.Handout(run, config, LoopState(), clock=lambda: now[0])
    seconds = 20 * receivers * len(model_file.dumps(model)) / handout.BYTES_A_SECOND
    for now[0] in np.linspace(0, seconds, 1000):
        if out.claim_turn():
            assert not out.claim_turn()
            out.give(model)
            given += 1
    assert given == 20


def test_a_line_is_appended_whole_or_not_at_all(tmp_path, monkeypatch):
    def fail(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "lines").write_text("edited by hand")
    files.append_line(path, b"next")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match=r"No space.*lines"):
        files.append_line(path, b"lost")
    assert path.read_text() == "edited by hand\nnext\n"


def test_sgf_files_keep_their_order_when_the_clock_is_set_back(tmp_path):
    run = RunDirectory(tmp_path)
    paths = [run.sgf / "hour" / name for name in ("9000-aa-1.sgf", "1800-bb-2.sgf")]
    for path in paths:
        files.publish(path, b"")
    assert run.own_sgf_files({"aa": 1, "bb": 1, "bb+": 7_200_001}) == paths


def run_among_simulated_workers(run, config, recorded, should_stop):
    trainer = StandInTrainer(run, config, examples_per_second=1e6, after_turn=lambda _: None)
    start = functools.partial(workers.SimulatedWorkers, recorded=recorded, games_per_second=20)
    with Heartbeat(run) as heartbeat:
        ongoing = loop.resume(run, config, heartbeat, changes={})
        loop.run_stages(ongoing, config, trainer, should_stop, start)


def test_training_goes_on_while_matches_report_and_pruning_hang(
    tmp_path, config, shard, monkeypatch
):
    def hang(*arguments):
        if threading.current_thread() is not threading.main_thread():
            hung.add(threading.current_thread().name)
            wait_until(should_stop)

    def should_stop():
        return run.model(6).exists()

    run, hung = RunDirectory(tmp_path / "run"), set()
    run.root.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(workers._SimulatedWorker, "start_match", lambda *_: hang() or Future())
        patch.setattr(LiveReport, "write", hang)
        patch.setattr(Housekeeper, "_prune", hang)
        patch.setattr(Housekeeper, "is_due", True)
        run_among_simulated_workers(run, config, shard.parent, should_stop)
    assert hung == {"matches", "report", "chores"}
    assert not any(line["matches"] for line in run.read_metrics())

    run.metrics.unlink()  # As a kill would have left it.
    last = run.newest_generation() + 1
    config = dataclasses.replace(config, iterations=last)
    run_among_simulated_workers(run, config, shard.parent, lambda: False)
    history = run.read_metrics()
    assert [line["generation"] for line in history] == list(range(1, last + 1))
    assert [line["step"] for line in history] == [
        model_file.load(run.model(line["generation"])).step for line in history
    ]
    assert history[-1]["matches"]


@pytest.mark.parametrize(("count", "generations"), [(1000, 0), (10, 20)])
def test_no_game_of_many_simulated_workers_is_lost_or_doubled(config, shard, count, generations):
    setting = Setting(count, 1000, examples_per_second=1e5, generations=generations)
    outcome = measure.simulate(config, setting, shard.parent, seconds=1)
    assert (outcome.lost, outcome.doubled, outcome.games_per_second > 0) == (0, 0, True)


def test_the_simulation_notices_lost_and_doubled_games(config, shard, games, monkeypatch):
    def add_wrongly(replay, loaded, add=Replay.add):
        added.append(loaded)
        return add(replay, added[0] if len(added) == 2 else loaded)

    added = []
    monkeypatch.setattr(Replay, "add", add_wrongly)
    outcome = measure.simulate(config, Setting(10, 1000, 1e5), shard.parent, seconds=0.1)
    assert outcome.lost == outcome.doubled == len(shards.read(shard).games)
