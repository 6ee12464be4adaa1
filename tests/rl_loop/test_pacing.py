"""The loop's pace, with a fake clock, trainer and queue. It needs no fixture, network or game."""

import collections
import itertools
import math
from types import SimpleNamespace

import pytest

from rl_loop import loop
from rl_loop.pacing import Pacer
from rl_loop.run.state import LoopState
from rl_loop.training.learner import Learner
from rl_loop.workers.pool import Pace
from rl_loop.workers.supply import GameSupply

GAMES_IN_A_SHARD, POSITIONS_IN_A_GAME = 4, 50
BATCH, TURN = 100, 8


class Idle:
    """Stands in for whatever has no bearing on the pace."""

    is_gated = True

    def __getattr__(self, name):
        return lambda *arguments, **options: None


class Queue:
    """Stands in for a `ReadAhead`, its replay and the workers that write to it."""

    seconds = 0

    def __init__(self, world, shards_per_second, can_pause):
        self._world, self._rate, self._can_pause = world, shards_per_second, can_pause
        self.replay, self.workers, self.windows = self, [None], []
        self.waiting, self.longest, self._allowed, self._partial = 0, 0, math.inf, 0.0
        self.seconds_between_looks, self._looked = 0, world.now
        self.looks = self._published = self._unseen = 0
        self.keep_pace(0, world.pacer.first_lead)

    def play(self, seconds):
        self._partial += self._rate * seconds
        done = min(int(self._partial), self._allowed)
        self._partial %= 1
        self._allowed -= done
        self._published += done
        self._unseen += done
        if self._world.now >= self._looked + self.seconds_between_looks:
            self.waiting, self._unseen = self.waiting + self._unseen, 0
            self.looks, self._looked = self.looks + 1, self._world.now
        self.longest = max(self.longest, self.waiting)

    def take(self):
        if not self.waiting:
            return 0
        self.waiting -= 1
        self._world.state.selfplay.games += GAMES_IN_A_SHARD
        self._world.state.selfplay.positions += GAMES_IN_A_SHARD * POSITIONS_IN_A_GAME
        self.windows += [None] * GAMES_IN_A_SHARD * POSITIONS_IN_A_GAME
        return GAMES_IN_A_SHARD * POSITIONS_IN_A_GAME

    def take_rest(self, most_shards):
        return sum(iter(self.take, 0)) if self.waiting <= most_shards else 0

    def wait(self):
        pass

    def backlog(self):
        return self.waiting

    def output(self):
        """Producers that cannot be paused are not the loop's own."""
        return SimpleNamespace(shards=self._published if self._can_pause else 0)

    def keep_pace(self, backlog, lead):
        if self._can_pause:
            self._allowed = Pace(lead).allowance(1, backlog)

    def stop(self):
        self._rate = 0

    def check(self):
        self._world.wait(0.01)  # so that time passes while the loop waits

    def starting(self):
        return 0

    def silences(self):
        return []


class Trainer:
    batch_size, steps_per_turn = BATCH, TURN

    def __init__(self, world, steps_per_second):
        self._world, self._rate = world, steps_per_second
        self.turns, self.threads, self.saved_at = [], [], []
        self.estimator = SimpleNamespace(
            step=0,
            config=SimpleNamespace(work_dir="", keep_checkpoint_max=1),
            state=lambda: self.saved_at.append(world.now),
        )

    def next_steps(self, affordable, made):
        return min(TURN, affordable)

    def train(self, sample, steps, progress):
        self.turns.append(steps)
        self.threads.append(self.estimator.kernel_threads)
        self.estimator.step += steps
        self._world.wait(steps / self._rate)
        return {}


class World:
    """The real pacer, supply, learner and loop, over fakes for all that is slow."""

    def __init__(self, shards_per_second, steps_per_second, can_pause=True, seconds=0, **settings):
        defaults = {"minutes": 0, "iterations": 0, "games_per_generation": 40, "sample_reuse": 2}
        config = SimpleNamespace(
            **defaults | settings,
            games_per_shard=GAMES_IN_A_SHARD,
            selfplay=SimpleNamespace(parallel_games=8),
            training=SimpleNamespace(train_threads=1),
            catch_up_threads=2,
            stages=(),
            board_mixes=(),
        )
        self.now, self.lines = 1000.0, []
        self.state = LoopState(seconds=seconds)
        self.pacer = Pacer(config, self.state, clock=lambda: self.now)
        self.queue = Queue(self, shards_per_second, can_pause)
        self.trainer = Trainer(self, steps_per_second)
        unused = Idle()
        unused.seconds = 0
        games = GameSupply(
            self.queue, self.queue, unused, unused, self.pacer, self.state, unused, unused
        )
        learner = Learner(self.trainer, unused, self.state, self.pacer, unused, unused)
        generations = Idle()
        generations.close = self._close
        self._parts = loop.Parts(
            config, self.state, self.pacer, games, learner, generations, unused
        )

    def wait(self, seconds):
        self.now += seconds
        self.queue.play(seconds)

    def run(self, should_stop=lambda: False):
        loop.run_stage(self._parts, should_stop)
        return self

    def _close(self):
        self.state.next_generation(9, {})
        self.lines.append(self.state.line)


@pytest.mark.parametrize("reuse", [0.5, 2, 7])
@pytest.mark.parametrize("steps_per_second", [3, 1000], ids=["slow trainer", "fast trainer"])
def test_each_generation_has_its_games_and_spends_all_that_they_earn(reuse, steps_per_second):
    world = World(2, steps_per_second, iterations=6, sample_reuse=reuse).run()
    assert [line["games"] for line in world.lines[:-1]] == [40, 80, 120, 160, 200]
    for line in world.lines[:-1]:
        assert 0 <= reuse * line["positions"] - line["examples"] < BATCH
    assert world.lines[-1]["generation"] == 6
    assert world.queue.waiting == 0  # The last generation counts the workers' last games.


def test_only_a_trainer_that_falls_behind_takes_more_threads():
    assert set(World(0.5, 1000, iterations=3).run().trainer.threads) == {1}
    slow = World(2, 3, iterations=3).run().trainer.threads
    assert (slow[0], slow[-2]) == (1, 2)


def test_a_fast_trainer_waits_for_whole_turns_and_never_runs_ahead():
    world = World(0.5, 1000, iterations=3, sample_reuse=3).run()
    assert world.now - 1000 == pytest.approx(3 * 10 / 0.5, abs=0.1)  # all of it self-play
    # Ten shards earn 60 steps: seven whole turns, and the rest when the generation closes.
    assert world.trainer.turns == ([TURN] * 7 + [4]) * 3


@pytest.mark.parametrize(("generations", "shards"), [(2, 5), (8, 10), (16, 20), (24, 20)])
def test_the_lead_over_a_slow_trainer_grows_to_half_a_generation(capsys, generations, shards):
    world = World(100, 2, iterations=generations, games_per_generation=160).run()
    assert world.queue.longest == shards
    assert not capsys.readouterr().err


def test_a_trainer_that_takes_whole_generations_has_the_whole_lead_at_once():
    world = World(100, 2, iterations=1, games_per_generation=160).run()
    world.trainer.steps_per_turn = math.inf
    assert world.pacer.lead_now(world.trainer) == 20


def test_games_from_producers_that_cannot_be_paused_are_taken_without_credit(capsys):
    world = World(10, 8, can_pause=False, minutes=2).run()
    assert world.queue.longest < 50 < 1000 < world.state.selfplay.games / GAMES_IN_A_SHARD
    assert world.state.examples < 0.25 * 2 * world.state.selfplay.positions
    assert capsys.readouterr().err.count("sample reuse falls") == 1


@pytest.mark.parametrize("shards_per_second", [20, 100, 10_000])
def test_own_workers_are_paused_even_while_the_queue_is_not_looked_at(capsys, shards_per_second):
    world = World(shards_per_second, 50, iterations=30)
    world.queue.seconds_between_looks = 1
    world.run()
    assert world.pacer.lead < world.queue.longest <= 3 * world.pacer.lead
    for line in world.lines[:-1]:
        assert line["examples"] == 2 * line["positions"]
    assert not capsys.readouterr().err


def test_a_queue_that_was_there_at_the_start_is_trained_through_and_its_rest_is_left(capsys):
    world = World(0, 50, iterations=3)
    world.queue.waiting = 1000
    world.run()
    assert (world.state.selfplay.games, world.queue.waiting) == (120, 970)
    assert world.state.examples == 2 * world.state.selfplay.positions
    assert not capsys.readouterr().err


@pytest.mark.parametrize("shards_per_second", [1.5, 2, 10])
def test_a_queue_from_the_start_is_left_behind_if_fresh_games_keep_coming(shards_per_second):
    world = World(
        shards_per_second, 8, can_pause=False, iterations=12
    )  # It uses 2 shards a second.
    world.queue.waiting = 600
    world.run(should_stop=lambda: len(world.lines) == 6)
    assert world.lines[4]["games"] > 600 * GAMES_IN_A_SHARD


def test_minutes_count_the_earlier_time_and_end_with_a_shorter_generation():
    world = World(1, 1000, seconds=95, minutes=2).run()
    assert world.state.seconds == pytest.approx(120, abs=0.1)
    assert [line["games"] for line in world.lines] == [40, 80, pytest.approx(100, abs=4)]


def test_a_stopped_run_saves_and_closes_no_generation():
    world = World(1, 1000)
    world.run(should_stop=lambda: world.now > 1015)
    assert (len(world.lines), world.trainer.saved_at) == (1, [world.now])


def test_a_checkpoint_is_written_every_minute_however_long_a_generation_takes():
    world = World(0.1, 1000, minutes=5.5, games_per_generation=10**6).run()
    gaps = (later - earlier for earlier, later in itertools.pairwise(world.trainer.saved_at))
    assert collections.Counter(map(round, gaps)) == {60: 4, 30: 1}
