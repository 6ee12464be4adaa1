"""A worker that writes to a table which is slow or away."""

import concurrent.futures
import threading

import numpy as np
import pytest

from minigo import model_file
from minigo.config import SearchConfig, SelfPlayConfig
from preprocessing.config import BigtableConfig
from preprocessing.queues import ServiceAwayError
from rl_loop.workers import producer
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.publisher import Publisher
from tests.helpers import TINY, wait_until

GAMES = 6


def orders(table):
    return ProducerConfig(
        selfplay=SelfPlayConfig(TINY.board_size, parallel_games=1),
        search=SearchConfig(2),
        load_file="",
        selfplay_dir=None,
        holdout_dir=None,
        sgf_dir=None,
        holdout_pct=0.0,
        games_per_shard=1,
        num_games=GAMES,
        bigtable=BigtableConfig("p", "i", table.name),
    )


class Bystander(producer.Supervisor):
    """Has one model, and wants no files."""

    model = model_file.untrained(TINY, 0)

    def latest_model(self):
        return self.model

    def publish(self, path, data):
        pytest.fail(f"{path} was written")

    def report(self, output):
        self.output = output


@pytest.mark.parametrize("slow_method", ["ReadRows", "MutateRows"])  # Opening, and writing.
def test_play_goes_on_while_the_table_is_slow(table, relay, monkeypatch, slow_method):
    """The table answers only once the last game is over."""
    sent, all_played, waits = [], threading.Event(), []
    send = producer._Outbox.send

    def counting(self, games):
        send(self, games)
        sent.extend(played.game_id for played in games)
        if len(sent) == GAMES:
            all_played.set()

    monkeypatch.setattr(producer._Outbox, "send", counting)
    relay.before = lambda method: method == slow_method and waits.append(all_played.wait(60))
    producer.produce(orders(table), "worker", supervisor := Bystander())
    assert set(waits) == {True}
    assert (table.game_ids(), supervisor.output.games) == (sent, GAMES)


@pytest.mark.parametrize("is_open", [False, True])
def test_closing_a_publisher_ends_its_wait_for_the_table(table, proxy, games, capfd, is_open):
    publisher = Publisher(orders(table), "worker", np.random.default_rng(0), pytest.fail)
    if is_open:
        publisher.publish(games[:1])
    proxy.cut()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(publisher.publish, games[1:2])
        wait_until(lambda: "is away" in capfd.readouterr().err)
        publisher.close()
        with pytest.raises(ServiceAwayError):
            waiting.result(timeout=60)
