"""The pool's rules, a worker's backlog, and the actor's side of the exchange."""

import dataclasses
import functools
import signal
import threading
import types

import numpy as np
import pytest

from minigo import files, model_file, resignation
from minigo.config import MatchConfig, SearchConfig, SelfPlayConfig
from minigo.errors import MinigoError
from minigo.inference.integer.evaluator import IntegerEvaluator
from rl_loop.evaluation.matches import Pairing
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers import producer, weights
from rl_loop.workers.local import LocalWorkers
from rl_loop.workers.pool import Pace
from rl_loop.workers.ray_actor import Actor, Orders
from tests.helpers import STORED_RUN, TINY, wait_until


def orders(model="", folder="games", **fields):
    games, search = SelfPlayConfig(5, parallel_games=2), SearchConfig(2)
    return producer.ProducerConfig(
        games, search, str(model), str(folder), None, None, 0.0, games_per_shard=1, **fields
    )


def test_a_worker_that_keeps_crashing_stops_the_run_and_shows_its_error(model, tmp_path):
    warnings = []
    with (
        LocalWorkers([orders(model, tmp_path, seed=(-1,))], warnings.append) as pool,
        pytest.raises(MinigoError, match=r"keeps crashing: ValueError: .*non-negative"),
    ):
        wait_until(lambda: not pool.check())
    assert len(warnings) == 3


def test_workers_share_a_match_and_the_part_of_a_dead_one_goes_to_another(tmp_path):
    strong, weak = model_file.resolve(STORED_RUN), tmp_path / "weak.safetensors"
    model_file.save(model_file.untrained(TINY, 0), weak)
    match, rng = MatchConfig(5, 7.5, 64), np.random.default_rng(0)
    pairing = Pairing(None, None, match, SearchConfig(4), rng, files=(strong, weak))
    with LocalWorkers([orders(weak, tmp_path)] * 2, pytest.fail, Pace(lead=1)) as pool:
        score = pool.play(pairing, lambda: False)
        assert (score.games, pool.match_seconds > 0) == (64, True)
        assert score.wins > score.losses
        doomed = pool.workers[0]._process
        doomed.send_signal(signal.SIGSTOP)
        threading.Timer(0.3, doomed.kill).start()
        assert pool.play(pairing, lambda: False).games == 64
        assert pool.play(pairing._replace(files=(tmp_path / "gone",)), lambda: False) is None
    assert pool.play(pairing, lambda: False) is None


def test_a_worker_resigns_by_the_threshold_that_comes_with_its_weights(commands, model, tmp_path):
    def resigned():
        flags = ("--preset=tiny", "--resign_threshold=-0.01", "--resign_disable_pct=0", "--seed=1")
        where = (f"--load_file={model}", f"--selfplay_dir={tmp_path / 'games'}", "--workers=1")
        return commands.json("selfplay", *flags, *where, "--num_games=8")["resigned"]

    assert resigned() >= 4
    never = producer.PlayOrders(resign_threshold=resignation.NEVER)
    model_file.save(never.attached_to(model_file.load(model)), model)
    assert resigned() == 0


def test_the_pace_shares_out_what_the_backlog_leaves():
    assert [Pace(10).allowance(2, backlog) for backlog in (0, 3, 10, 50)] == [5, 4, 0, 0]
    assert (Pace(10).allowance(100), Pace().allowance(2, 50)) == (2, None)


def test_a_worker_plays_on_while_its_queue_is_away_but_only_so_far(monkeypatch):
    class Away(Actor):
        def publish(self, path, data):
            is_back.wait()

    is_back, sent, send = threading.Event(), [], producer._Outbox.send
    monkeypatch.setattr(producer._Outbox, "send", lambda *a: (send(*a), sent.append(1)))
    actor = Away(orders(num_games=40), 0, None)
    actor.exchange(Orders(0, 2, False), model_file.untrained(TINY, 0))
    wait_until(lambda: len(sent) == producer.MAX_BACKLOG)
    assert actor.exchange(Orders(0, None, False), None).output.games == 0
    assert len(sent) == producer.MAX_BACKLOG
    is_back.set()
    wait_until(lambda: actor.exchange(Orders(0, None, False), None).output.games == 40)


def test_a_repeated_exchange_brings_the_same_files_until_they_are_acknowledged():
    actor, model = Actor(orders(num_games=3), 0, None), model_file.untrained(TINY, 0)
    wait_until(lambda: actor.exchange(Orders(0, None, False), model).failure == {})
    first, again, rest, rest_again = (
        actor.exchange(Orders(received, None, False), None).files for received in (0, 0, 2, 2)
    )
    assert len({path for path, _ in first}) == 3
    assert (again, rest, rest_again) == (first, first[2:], first[2:])


@pytest.mark.parametrize(("games", "parts", "shares"), [(32, 3, [12, 10, 10]), (3, 5, [2, 1])])
def test_a_split_match_keeps_its_pairs(games, parts, shares):
    match = MatchConfig(5, 7.5, games, 2, 32)
    pairing = Pairing(None, None, match, SearchConfig(), np.random.default_rng(0))
    assert [part.match.num_evaluation_games for part in pairing.split(parts)] == shares


def test_weights_follow_a_run_and_outlast_a_briefly_unreadable_file(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_LISTING_SECONDS", -1)
    run, followed = RunDirectory(tmp_path), weights.Weights(tmp_path)
    for step, path in enumerate([run.model(0), run.model(1), run.selfplay_weights]):
        model_file.save(dataclasses.replace(model_file.untrained(TINY), step=step), path)
        assert followed.latest() is followed.latest()
        assert followed.latest().step == step
    files.publish(run.selfplay_weights, b"half")
    assert followed.latest().step == 2
    monkeypatch.setattr(weights, "_UNREADABLE_SECONDS", -1)
    with pytest.raises(MinigoError, match="damaged"):
        followed.latest()


@pytest.mark.parametrize(("precision", "taken"), [("int8", [0, 0, 2]), ("float32", [0, 1, 2])])
def test_a_worker_skips_weights_that_come_too_fast_to_find_scales_for(
    monkeypatch, precision, taken
):
    now, steps = [0.0], []
    monkeypatch.setattr(producer, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(IntegerEvaluator, "calibration_seconds", lambda self, size: 0.1)
    model, config = model_file.untrained(TINY, 0), orders(precision=precision)
    supervisor = types.SimpleNamespace()
    pool = types.SimpleNamespace(submit=lambda _, evaluator, name: steps.append(evaluator.step))
    follower = producer._ModelFollower(config, supervisor, np.random.default_rng(0))
    for step, seconds in enumerate([0.0, 4.9, 5.1]):
        now[0], supervisor.latest_model = (
            seconds,
            functools.partial(dataclasses.replace, model, step=step),
        )
        follower.next_move(types.SimpleNamespace(readouts=2, mix=config.mix, step=None), pool)
    assert steps == taken
