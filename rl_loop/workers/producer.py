"""A self-play worker: plays games, publishes them, and picks up new weights between moves.

The same code runs in a local process and in a Ray actor. Only its `Supervisor` differs.
"""

import abc
import collections
import concurrent.futures
import contextlib
import dataclasses
import itertools
import operator
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from dual_net.config import DeviceConfig
from minigo import errors, resignation, warmup
from minigo.game import TrainingGame
from minigo.inference.integer.evaluator import IntegerEvaluator
from minigo.mixed_selfplay import MixedSelfPlay
from minigo.model_file import Model
from rl_loop.evaluation.evaluators import EvaluatorFactory, EvaluatorMaker
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.groups import GroupMove, new_groups, search_threads, take_next
from rl_loop.workers.publisher import Publisher

# On a large board a shard fills slowly, and the trainer should not wait long for finished games.
_MAX_SHARD_SECONDS = 30.0
# While its queue is slow or away, a worker plays on until it holds this many shards.
MAX_BACKLOG = 16
# However fast the trainer is, a worker spends at most this share of its time on finding scales.
_CALIBRATION_SHARE = 0.02
READOUTS_KEY = "num_readouts"  # in the weights that a loop hands out
_BOARDS_KEY = "board_sizes"


@dataclasses.dataclass(frozen=True)
class PlayOrders:
    """The settings that a loop moves during a run. None leaves a worker's own.

    They are stored in the file of the weights that the loop hands out, so that the two always fit
    and reach workers on any machine together.
    """

    num_readouts: int | None = None
    resign_threshold: float | None = None
    board_sizes: str | None = None  # one mix

    @classmethod
    def of(cls, model: Model) -> Self:
        readouts = model.extra_metadata.get(READOUTS_KEY)
        threshold = model.extra_metadata.get(resignation.METADATA_KEY)
        return cls(
            num_readouts=None if readouts is None else int(readouts),
            resign_threshold=None if threshold is None else float(threshold),
            board_sizes=model.extra_metadata.get(_BOARDS_KEY),
        )

    def attached_to(self, model: Model) -> Model:
        values = {
            READOUTS_KEY: self.num_readouts,
            resignation.METADATA_KEY: self.resign_threshold,
            _BOARDS_KEY: self.board_sizes,
        }
        metadata = {key: str(value) for key, value in values.items() if value is not None}
        return dataclasses.replace(model, extra_metadata=metadata)


def evaluator_factory(config: ProducerConfig) -> EvaluatorFactory:
    """A worker without a GPU has one core, so Keras gets one thread there."""
    return EvaluatorFactory(
        config.gpu,
        config.custom,
        keras_backend=config.keras_backend,
        precision=config.precision,
        threads=0 if config.gpu else 1,
    )


def on_gpus(orders: list[ProducerConfig], gpus: Sequence[DeviceConfig]) -> list[ProducerConfig]:
    """Deals the workers out among this machine's GPUs, if there are any."""
    turns = zip(orders, itertools.cycle(gpus or [None]), strict=False)
    placed = [dataclasses.replace(order, gpu=gpu) for order, gpu in turns]
    return [
        dataclasses.replace(order, selfplay_threads=search_threads(order, len(placed)))
        for order in placed
    ]


@dataclasses.dataclass(frozen=True)
class Output:
    """What a worker has published so far."""

    games: int = 0
    positions: int = 0
    evaluations: int = 0
    seconds: float = 0.0  # without start-up
    shards: int = 0
    resigned: int = 0
    played_out: int = 0  # to test resignation
    false_resignations: int = 0  # that those would have had

    def __add__(self, other: "Output") -> "Output":
        """Of two workers side by side, so the seconds are the longer one's."""
        return Output.total([self, other])

    @classmethod
    def total(cls, outputs: Sequence["Output"]) -> "Output":
        names = [field.name for field in dataclasses.fields(cls)]
        totals = {name: sum(map(operator.attrgetter(name), outputs)) for name in names}
        totals["seconds"] = max(output.seconds for output in outputs)
        return cls(**totals)


class Supervisor(abc.ABC):
    """Whoever runs a worker. It sets the two attributes from another thread."""

    def __init__(self, allowance: int | None = None) -> None:
        self.allowance = allowance  # the shards that may be published in all
        self.stopping = False

    def may_continue(self, shards: int) -> bool:
        """False to stop. Blocks while the allowance is used up."""
        while self.allowance is not None and shards >= self.allowance and not self.stopping:
            time.sleep(0.02)
        return not self.stopping

    @abc.abstractmethod
    def latest_model(self) -> Model:
        """The same object until there are new weights."""

    @abc.abstractmethod
    def publish(self, path: Path, data: bytes) -> None:
        """Has a file written in the run's own folders."""

    @abc.abstractmethod
    def report(self, output: Output) -> None:
        """Called after each publication."""


class _ModelFollower:
    """Keeps the supervisor's latest model ready on the worker's device, with its orders."""

    def __init__(
        self,
        config: ProducerConfig,
        supervisor: Supervisor,
        rng: np.random.Generator,
        make_evaluator: EvaluatorMaker | None = None,
    ) -> None:
        self._supervisor = supervisor
        self._make_evaluator = make_evaluator or evaluator_factory(config)
        self._model: Model | None = None
        self._kept_until = 0.0
        self._config, self._rng = config, rng
        self._search, self._mix = config.search, config.mix
        self.resign_threshold = config.search.resign_threshold

    def next_move(self, group: MixedSelfPlay, pool: concurrent.futures.Executor) -> GroupMove:
        """Starts a step, with the latest weights and the settings that came with them."""
        if time.monotonic() >= self._kept_until:
            model = self._supervisor.latest_model()
            if model is not self._model:
                self._take(model)
        if (group.readouts, group.mix) != (self._search.num_readouts, self._mix):
            rng = self._rng.spawn(1)[0]  # It needs other trees, and starts anew.
            group = MixedSelfPlay(self._config.selfplay, self._mix, self._search, rng)
        group.resign_threshold = self.resign_threshold
        return group, pool.submit(group.step, self._evaluator, f"minigo, step {self._step}")

    def _take(self, model: Model) -> None:
        self._model, self._step = model, model.step
        self._evaluator = evaluator = self._make_evaluator(model)
        self._follow(PlayOrders.of(model))
        if isinstance(evaluator, IntegerEvaluator):
            seconds = sum(map(evaluator.calibration_seconds, self._mix.sizes))
            self._kept_until = time.monotonic() + seconds / _CALIBRATION_SHARE

    def _follow(self, orders: PlayOrders) -> None:
        own = self._config.search.resign_threshold
        self.resign_threshold = own if orders.resign_threshold is None else orders.resign_threshold
        if self._config.follows_readouts and orders.num_readouts is not None:
            self._search = dataclasses.replace(self._search, num_readouts=orders.num_readouts)
        if self._config.follows_boards and orders.board_sizes is not None:
            self._mix = dataclasses.replace(self._config, board_sizes=orders.board_sizes).mix


class _Outbox:
    """Gathers games into shards, and publishes those on a thread, so that play goes on."""

    def __init__(
        self,
        publisher: Publisher,
        supervisor: Supervisor,
        follower: _ModelFollower,
        games_per_shard: int,
    ) -> None:
        self._games_per_shard = games_per_shard
        self._follower = follower
        self._publisher = publisher
        self._supervisor = supervisor
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._backlog: collections.deque[concurrent.futures.Future[None]] = collections.deque()
        self._output = Output()
        self._started = time.monotonic()
        # By board size, since a shard holds only one.
        self._gathered: dict[int, list[TrainingGame]] = collections.defaultdict(list)
        self._last_sent: dict[int, float] = collections.defaultdict(lambda: self._started)

    @property
    def shards(self) -> int:
        """Those that are published. The allowance counts these, so an outage does not use it."""
        return self._output.shards

    def add(self, finished: list[TrainingGame], are_last: bool = False) -> None:
        """Sends each shard that is full, and those that are late."""
        for played in finished:
            self._gathered[played.game.board_size].append(played)
        for size, games in self._gathered.items():
            is_late = are_last or time.monotonic() - self._last_sent[size] > _MAX_SHARD_SECONDS
            while len(games) >= (1 if is_late else self._games_per_shard):
                self.send(games[: self._games_per_shard])
                del games[: self._games_per_shard]
                self._last_sent[size] = time.monotonic()

    def send(self, shard: list[TrainingGame]) -> None:
        self.wait(until=MAX_BACKLOG - 1)
        self._backlog.append(self._thread.submit(self._publish, shard))

    def wait(self, until: int) -> None:
        """Waits for the backlog to fall to `until`, and raises what went wrong with any of it."""
        while self._backlog and (len(self._backlog) > until or self._backlog[0].done()):
            self._backlog.popleft().result()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._publisher.close()

    def _publish(self, games: list[TrainingGame]) -> None:
        positions = self._publisher.publish(games)
        evaluations = sum(played.evaluations for played in games)
        seconds = time.monotonic() - self._started
        bleakest = [played.bleakest.value for played in games if played.bleakest]
        self._output += Output(
            games=len(games),
            positions=positions,
            evaluations=evaluations,
            seconds=seconds,
            shards=1,
            resigned=sum(played.game.resigned != 0 for played in games),
            played_out=len(bleakest),
            false_resignations=sum(value < self._follower.resign_threshold for value in bleakest),
        )
        self._supervisor.report(self._output)


def produce(
    config: ProducerConfig,
    name: str,
    supervisor: Supervisor,
    *,
    make_evaluator: EvaluatorMaker | None = None,
) -> None:
    """Plays until `num_games` are done or the supervisor says stop, and publishes every game.

    Groups of games take their moves on threads. While one waits for the device, others search.
    No group waits for another, except that with a seed they take turns, so that shards repeat.
    `make_evaluator` takes the place of the config's device.
    """
    warmup.compile_kernels()
    rng = np.random.default_rng(config.seed)
    follower = _ModelFollower(config, supervisor, rng, make_evaluator)
    groups = new_groups(config, rng)
    publisher = Publisher(config, name, rng, supervisor.publish)
    outbox = _Outbox(publisher, supervisor, follower, config.games_per_shard)
    with concurrent.futures.ThreadPoolExecutor(len(groups)) as pool, contextlib.closing(outbox):
        moves = [follower.next_move(group, pool) for group in groups]
        while moves:
            group, move = take_next(moves, in_turn=config.seed is not None)
            outbox.add(move.result())
            outbox.wait(until=MAX_BACKLOG)
            if not group.done and supervisor.may_continue(outbox.shards):
                moves.append(follower.next_move(group, pool))
        outbox.add([], are_last=True)
        outbox.wait(until=0)


def run(config: ProducerConfig, name: str, supervisor: Supervisor) -> dict[str, str]:
    """`produce`, with any failure as an `error`, or as a `crash` that is worth another try."""
    try:
        produce(config, name, supervisor)
    except (errors.MinigoError, OSError) as error:
        return {"error": errors.describe(error)}
    except Exception as error:
        traceback.print_exc()
        return {"crash": f"{type(error).__name__}: {errors.describe(error)}"}
    return {}
