"""The relay between the loop and Ray's actors, with stand-ins for the actors and without Ray."""

import collections
import contextlib
import dataclasses
import errno
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest

from minigo import files, model_file
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import MinigoError
from minigo.match.score import Score
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers import ray_actor, ray_link, ray_relay
from rl_loop.workers.match_play import Played
from rl_loop.workers.producer import Output
from rl_loop.workers.ray_actor import Actor, News, Orders
from rl_loop.workers.ray_relay import Relay
from tests.helpers import TINY, wait_until
from tests.rl_loop.test_workers import orders

MODEL = model_file.untrained(TINY, 0)
PAIRING = Pairing(
    MODEL, None, MatchConfig(5, 7.5, 2, 2, 32), SearchConfig(), np.random.default_rng()
)


class NodeLostError(Exception):
    pass


class StandIn:
    """A `Remote` without threads, which publishes when told to and holds a poll until then."""

    def __init__(self, folder, is_placed=True):
        self.folder, self.opened, self.match = folder, Future(), Future()
        self.orders, self.steps, self.calls = Orders(0, None, False), [], 0
        self.files, self.poll, self.is_killed = [], None, False
        self.held = None  # the calls that wait while it is cut off
        self.lock = threading.RLock()
        if is_placed:
            self.opened.set_result(None)

    def call(self, method, *arguments):
        if method == "play_with":
            return self.match
        with self.lock:
            self.calls += 1
            if self.held is None:
                self.take(future := Future(), method, *arguments)
            else:
                self.held.append((future := Future(), method, *arguments))
        return future

    def take(self, future, method, orders, model):
        stored = self.files[: orders.received]
        assert all((self.folder / name).exists() for name, _ in stored), "acknowledged too soon"
        self.orders = max(self.orders, orders, key=lambda each: each.serial)
        self.steps += [model.step] if model else []
        if method == "exchange":
            self.poll = future
        else:
            future.set_result(None)
        self.answer()

    def publish(self, name):
        with self.lock:
            self.files.append((str(self.folder / name), name.encode()))
            self.answer()

    def answer(self):
        new, stop = self.files[self.orders.received :], self.orders.stop
        if self.poll and self.held is None and (new or stop):
            poll, self.poll = self.poll, None
            poll.set_result(News(new, Output(shards=len(self.files)), {} if stop else None))

    def mend(self):
        with self.lock:
            held, self.held = self.held, None
            for call in held:
                self.take(*call)
            self.answer()

    def kill(self):
        self.is_killed = True

    def blames_node(self, error):
        return isinstance(error, NodeLostError)


@pytest.fixture
def puts():
    return []


@pytest.fixture
def relay(model, puts):
    def put(shared):
        puts.append(shared.step)
        return shared

    with contextlib.closing(Relay(model, put)) as relay:
        yield relay


def linked(relay, folder, allowance=None):
    link = relay.link(actor := StandIn(folder), orders(), allowance)
    wait_until(lambda: actor.steps and actor.poll)
    return link, actor


def hand_out(path, step):
    model_file.save(dataclasses.replace(MODEL, step=step), path)


def test_a_thousand_actors_need_no_more_threads_and_no_calls_while_idle(
    relay, model, puts, tmp_path, monkeypatch
):
    monkeypatch.setattr(ray_relay, "_ORDERS_PER_SECOND", 10**6)
    writes, publish, threads = [], files.publish, set(threading.enumerate())
    monkeypatch.setattr(files, "publish", lambda *a: (writes.append(a[0].name), publish(*a)))
    actors = [StandIn(tmp_path / "games") for _ in range(1000)]
    links = [relay.link(actor, orders(), allowance=1) for actor in actors]
    wait_until(lambda: all(actor.steps and actor.poll for actor in actors))
    for number, actor in enumerate(actors[:500]):
        actor.publish(f"{number}-first")
    wait_until(lambda: all(actor.orders.received == 1 for actor in actors[:500]))

    # Half are now paused, so only the others need new weights.
    hand_out(model, step=1)
    wait_until(lambda: all(actor.steps == [0, 1] for actor in actors[500:]))
    calls = [actor.calls for actor in actors]
    for link in links:
        link.allow(1)
    time.sleep(0.3)
    assert [actor.calls for actor in actors] == calls
    assert set(threading.enumerate()) <= threads

    hand_out(model, step=2)
    wait_until(lambda: puts == [0, 1, 2] and all(actor.steps[-1] == 2 for actor in actors[500:]))
    for link in links:
        link.allow(5)
    wait_until(lambda: all(x.orders.allowance == 5 and x.steps[-1] == 2 for x in actors))
    assert collections.Counter(tuple(x.steps) for x in actors) == {(0, 2): 500, (0, 1, 2): 500}

    for number, (link, actor) in enumerate(zip(links, actors, strict=True)):
        actor.publish(f"{number}-last")
        link.ask_to_stop()
    for link in links:
        link.finish(180)
    assert {link.ending() for link in links} == {"done"}
    stored = [path.read_text() for path in (tmp_path / "games").iterdir()]
    assert sorted(stored) == sorted(name for name in writes if name != model.name)
    assert len(stored) == sum(link.output.shards for link in links) == 1500


def test_a_cut_off_actor_gives_up_its_match_and_then_carries_on(
    relay, model, tmp_path, monkeypatch
):
    monkeypatch.setattr(ray_link, "_SILENT_SECONDS", 0.1)
    link, actor = linked(relay, tmp_path)
    actor.held = []
    match = link.start_match(PAIRING)
    assert isinstance(match.exception(60), MinigoError)
    actor.match.set_result(late := Played(Score(1, 1, 0), 1.0))
    assert link.start_match(PAIRING) is None
    for allowance in range(100):
        link.allow(allowance)
    actor.publish("held")
    hand_out(model, step=1)
    assert len(actor.held) == 1

    actor.mend()
    wait_until(lambda: (actor.orders[:2], actor.steps) == ((1, 99), [0, 1]))
    wait_until(lambda: (again := link.start_match(PAIRING)) and again.result(60) == late)
    assert link.ending() is None


def test_nothing_is_stored_after_a_stop_that_gave_up_waiting(relay, tmp_path):
    link, actor = linked(relay, tmp_path)
    unplaced = relay.link(StandIn(tmp_path, is_placed=False), orders(), None)
    actor.held = []
    actor.publish("late")
    for each, seconds in [(link, 0.1), (unplaced, 1000)]:
        each.ask_to_stop()
        each.finish(seconds)
    actor.mend()
    relay.close()
    assert (link.ending(), unplaced.ending(), link.output) == ("stopped", "stopped", Output())
    assert not (tmp_path / "late").exists()
    assert actor.is_killed
    assert unplaced.remote.is_killed


def test_a_lost_actor_ends_its_link_and_its_match(relay, tmp_path):
    link, actor = linked(relay, tmp_path)
    match = link.start_match(PAIRING)
    actor.poll.set_exception(NodeLostError("Many lines.\nThe node has died."))
    wait_until(link.ending)
    assert (link.ending(), link.lost_its_node, link.error) == ("The node has died.", True, None)
    assert match.exception(60)
    assert link.start_match(PAIRING) is None


def test_a_file_that_cannot_be_stored_is_an_error_and_is_not_acknowledged(
    relay, tmp_path, monkeypatch
):
    def full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    link, actor = linked(relay, tmp_path)
    monkeypatch.setattr(files, "publish", full)
    actor.publish("game")
    wait_until(link.ending)
    assert "the disk is full" in link.error
    assert (actor.orders.received, link.output, actor.is_killed) == (0, Output(), True)


def test_weights_that_cannot_be_read_are_an_error(relay, model, tmp_path):
    model.write_bytes(b"half")
    link = relay.link(StandIn(tmp_path), orders(), None)
    wait_until(link.ending)
    assert "damaged" in link.error


def test_an_actor_heeds_the_newest_of_calls_that_overtake_each_other():
    actor, newer = Actor(orders(num_games=1), 0, None), dataclasses.replace(MODEL, step=1)
    actor.obey(Orders(0, 7, True, serial=3), None)
    actor.obey(Orders(0, 5, False, serial=2), newer)
    actor.obey(Orders(0, 3, False, serial=1), MODEL)
    assert (actor.allowance, actor.stopping, actor.latest_model().step) == (7, True, 1)
    assert actor.exchange(Orders(0, 7, True, serial=4, patience=180), None).failure == {}


def test_an_actor_holds_only_so_much_for_a_driver_that_is_behind(monkeypatch):
    monkeypatch.setattr(ray_actor, "_MAX_HELD_BYTES", 1)
    actor = Actor(orders(num_games=3), 0, None)
    for received in range(3):
        asked = Orders(received, None, False, shards=received, patience=180)
        actor.exchange(asked, MODEL)
        time.sleep(0.1)
        news = actor.exchange(asked, None)
        assert (len(news.files), news.output.games) == (1, received + 1)
