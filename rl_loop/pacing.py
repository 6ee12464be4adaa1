"""Decides what the loop does next: take games, train, wait, or close the generation.

Each position that self-play adds earns `sample_reuse` examples of *credit*, and training spends it.
So the trainer can never run ahead of the games. If it falls behind, workers are paused once they
have a *lead* of half a generation, or less in a young run. Nothing here touches a file, a process
or a network.
"""

import enum
import math
import time
from collections.abc import Callable
from typing import Protocol

from rl_loop.config import LoopConfig
from rl_loop.run.state import LoopState

_CHECKPOINT_SECONDS = 60.0
_MAX_LEADS_BEHIND = 4  # Paced workers stay within one lead, or three if the reader is slow.
# A young network changes so fast that games which wait teach it what it has left behind.
_LEAD_SHARE_OF_AGE = 1 / 32
_FIRST_SHARE_OF_LEAD = 1 / 4
_LEAST_TURNS_IN_LEAD = 2  # With fewer, a trainer that has taken its games never seems behind.


def lead_for(workers: int, lead: int) -> int:
    """The shards that workers may be ahead of the trainer: the `lead`, but at least two each."""
    return max(lead, 2 * workers)


class Action(enum.Enum):
    """What the loop does in one turn."""

    WAIT = enum.auto()  # for games
    TRAIN = enum.auto()
    CLOSE_GENERATION = enum.auto()


class Appetite(Protocol):
    """How a trainer wants its steps."""

    batch_size: int  # the examples of one step
    steps_per_turn: float  # once there is credit for this many, games wait until they are made

    def next_steps(self, affordable: int, made: int) -> int:
        """How many steps to make now, in a generation that has `made` some already."""


def progress(config: LoopConfig, state: LoopState) -> float:
    """From 0 to 1 towards the nearer of the run's ends. An open-ended run stays at 0."""
    by_time = state.seconds / (60 * config.minutes) if config.minutes else 0.0
    generations = state.generation + min(0.999, state.fresh("games") / config.games_per_generation)
    by_generations = generations / config.iterations if config.iterations else 0.0
    return min(1.0, max(by_time, by_generations))


def owes_a_generation(config: LoopConfig, state: LoopState) -> bool:
    """Whether a run that ends now has games for a last, shorter generation."""
    has_room = not config.iterations or state.generation < config.iterations
    return has_room and state.selfplay.games > 0 and state.fresh("games") > 0


class Pacer:
    """Keeps the clock and the credit in a run's `state`, and answers from them."""

    def __init__(
        self, config: LoopConfig, state: LoopState, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._config = config
        self._state = state
        self._clock = clock
        self._started = clock() - state.seconds
        self._checkpointed = clock()
        self._first_backlog: int | None = None
        self._left_of_it = math.inf
        self._looks = self._published_at_look = 0
        # In shards. Half a generation evens out the workers' bursts and the trainer's pauses.
        self.lead = math.ceil(config.games_per_generation / 2 / config.games_per_shard)
        self.first_lead = math.ceil(_FIRST_SHARE_OF_LEAD * self.lead)
        self.on_progress: Callable[[float], None] = lambda share: None

    def progress(self) -> float:
        """Brings the run's clock up to date, and returns how far the run is."""
        self._state.seconds = self._clock() - self._started
        share = progress(self._config, self._state)
        self.on_progress(share)
        return share

    def lead_now(self, trainer: Appetite) -> int:
        """The shards that workers may get ahead. It grows to `lead` with the run's games."""
        config, played = self._config, self._state.selfplay
        if not played.positions:
            return self.first_lead
        credit_for_a_game = config.sample_reuse * played.positions / played.games
        games_in_a_turn = trainer.steps_per_turn * trainer.batch_size / credit_for_a_game
        games = max(_LEAD_SHARE_OF_AGE * played.games, _LEAST_TURNS_IN_LEAD * games_in_a_turn)
        return math.ceil(min(self.lead, max(self.first_lead, games / config.games_per_shard)))

    def earn(self, positions: int) -> None:
        self._state.credit += self._config.sample_reuse * positions

    def wants_games(self, trainer: Appetite, window: int) -> bool:
        """Until the generation has its games, while the credit is less than a turn of training.

        `window` is the number of positions that there are to train on.
        """
        has_a_turn = self._state.credit >= trainer.steps_per_turn * trainer.batch_size
        lacks_games = self._state.fresh("games") < self._config.games_per_generation
        return window == 0 or (lacks_games and not has_a_turn)

    def next_steps(self, trainer: Appetite) -> int:
        affordable = int(self._state.credit // trainer.batch_size)
        return trainer.next_steps(affordable, self._state.fresh_steps)

    def next_action(self, trainer: Appetite, window: int) -> Action:
        """To be asked once the games that are wanted and waiting have been taken."""
        if self.wants_games(trainer, window):
            return Action.WAIT
        return Action.TRAIN if self.next_steps(trainer) > 0 else Action.CLOSE_GENERATION

    def unseen_shards(self, looks: int, published: int, workers: int) -> int:
        """How many shards to count as waiting, though the reader has not found them yet.

        It may look only once a second, and its `looks` tell when it has. Of the shards that the
        loop's `workers` have `published` in between, one lead is free, so that they need not wait
        for every look.
        """
        if looks != self._looks:
            self._looks, self._published_at_look = looks, published
        return max(0, published - self._published_at_look - lead_for(workers, self.lead))

    def excess_shards(self, backlog: int, taken: int, workers: int, search_threads: int) -> int:
        """How many of the waiting shards to take without credit, to keep the games fresh.

        The loop can pause only its own `workers`, each with its `search_threads`, and others may
        outrun it. What was already waiting when the loop started is trained through in order,
        unless fresh games come about as fast as it is `taken`. Then the trainer would never reach
        them.
        """
        config = self._config
        if self._first_backlog is None:
            self._first_backlog = backlog + taken
        # The shards that come if all games end at once.
        games_under_way = workers * search_threads * config.selfplay.parallel_games
        burst = games_under_way // config.games_per_shard
        slack = _MAX_LEADS_BEHIND * lead_for(workers, self.lead) + burst
        arrived = backlog + taken - self._first_backlog
        is_outrun = arrived > slack and 2 * arrived > taken
        self._left_of_it = 0 if is_outrun else min(self._left_of_it, backlog)
        return max(0, int(backlog - self._left_of_it) - slack)

    def training_threads(self, trainer: Appetite, backlog: int) -> int:
        """More threads waste a little, but less than workers would by pausing for the trainer."""
        config, is_behind = self._config, 2 * backlog >= self.lead_now(trainer)
        return (is_behind and config.catch_up_threads) or config.training.train_threads

    def is_last_generation(self) -> bool:
        return self._state.generation + 1 == self._config.iterations

    def is_checkpoint_due(self) -> bool:
        return self._clock() - self._checkpointed > _CHECKPOINT_SECONDS

    def note_checkpoint(self) -> None:
        self._checkpointed = self._clock()
