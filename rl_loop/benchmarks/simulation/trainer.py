"""A stand-in for a trainer on an accelerator. It draws real batches, and sleeps for their steps."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any, cast

from dual_net import batching
from dual_net.checkpoint import Checkpoint
from dual_net.config import EstimatorConfig
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.model_file import Model
from preprocessing.schema import Examples
from rl_loop.config import LoopConfig, steps_per_turn
from rl_loop.run.run_directory import RunDirectory
from rl_loop.training.trainers import Trainer

_LOSSES = {"loss": 3.0, "policy_loss": 2.0, "value_loss": 0.5}
_FORWARD_SHARE = 1 / 3  # of the time of a step


class _Estimator:
    """What the loop asks of an `Estimator`. Its files have the real ones' sizes."""

    def __init__(self, config: EstimatorConfig, examples_per_second: float) -> None:
        self.config = config
        self.step = self.kernel_threads = 0
        self.notes: dict[str, Any] = {}
        self._model = model_file.untrained(config.network, seed=0)
        self._speed = examples_per_second

    def model(self) -> Model:
        return dataclasses.replace(self._model, step=self.step)

    def state(self) -> Checkpoint:
        weights = self._model.weights.items()
        tensors = {f"{kind}/{x}": w.copy() for kind in ("latest", "momentum") for x, w in weights}
        return Checkpoint(self.model(), tensors, notes=self.notes)

    def evaluate(self, input_fn: Callable[[], list[Examples]]) -> dict[str, float]:
        time.sleep(_FORWARD_SHARE * sum(len(batch.value) for batch in input_fn()) / self._speed)
        return _LOSSES

    def require_kernel_agreement(self) -> None:
        """There is no network to compare with."""


class StandInTrainer:
    """A `Trainer`, and its own `TrainerStarter`. It calls `after_turn` with its examples."""

    learning_rate = 0.0

    def __init__(
        self,
        run: RunDirectory,
        config: LoopConfig,
        examples_per_second: float,
        after_turn: Callable[[int], None],
    ) -> None:
        keep = config.storage.keep_checkpoint_max
        own = EstimatorConfig(config.network, work_dir=run.work_dir, keep_checkpoint_max=keep)
        self.estimator = _Estimator(own, examples_per_second)
        self.batch_size = config.training.train_batch_size
        self.steps_per_turn: float = steps_per_turn(steps_per_call=1)
        self.batches_on_a_board = batching.steps_on_a_board(steps_per_call=1)
        self._speed = examples_per_second
        self._after_turn = after_turn

    def __str__(self) -> str:
        return f"a stand-in, at {self._speed:,.0f} examples a second"

    def untrained(self, network: NetworkConfig) -> Model:
        return self.estimator.model()

    @contextlib.contextmanager
    def start(
        self,
        network: NetworkConfig,
        should_stop: Callable[[], bool],
        board_sizes: tuple[int, ...] = (),
    ) -> Iterator[Trainer]:
        yield cast(Trainer, self)

    def next_steps(self, affordable: int, made: int) -> int:
        return int(min(self.steps_per_turn, affordable))

    def train(
        self, sample: Callable[[int], Examples], steps: int, progress: Callable[[], float]
    ) -> dict[str, float]:
        examples = sum(len(sample(self.batch_size).value) for _ in range(steps))
        time.sleep(examples / self._speed)
        self.estimator.step += steps
        progress()
        self._after_turn(examples)
        return _LOSSES
