"""How the loop trains: in its own process, or by `train.py` in another interpreter."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

import dual_net
from dual_net import batching, custom_file, entry_points
from dual_net.config import DeviceConfig, EstimatorConfig
from dual_net.devices import cpu, gpu, tpu
from dual_net.devices.plan import Plan
from minigo import warmup
from minigo.architecture import NetworkConfig
from minigo.model_file import Model
from preprocessing.schema import Examples
from rl_loop import hardware
from rl_loop.config import LoopConfig, steps_per_turn
from rl_loop.pacing import Appetite
from rl_loop.run.run_directory import RunDirectory
from rl_loop.training.external_trainer import ExternalTrainer, Interpreter

if TYPE_CHECKING:
    from dual_net.estimator import Estimator
    from dual_net.hooks import Hook
    from dual_net.summaries import StepRate

# The Python around a call takes a sixth as long as a small network's step through the kernels.
_KERNEL_STEPS_PER_CALL = 8


class Trainer(Appetite, Protocol):
    """Whatever makes the loop's steps."""

    estimator: "Estimator"  # holds the state, whoever makes the steps
    batches_on_a_board: int  # how many of those that it samples should have one size in a row

    @property
    def learning_rate(self) -> float: ...

    def train(
        self, sample: Callable[[int], Examples], steps: int, progress: Callable[[], float]
    ) -> dict[str, float]:
        """Makes up to `steps` steps, and returns their mean losses."""


class TrainerStarter(Protocol):
    """Whatever gives a run its first weights, and each stage its trainer."""

    def untrained(self, network: NetworkConfig) -> Model: ...

    def start(
        self,
        network: NetworkConfig,
        should_stop: Callable[[], bool],
        board_sizes: tuple[int, ...] = (),
    ) -> contextlib.AbstractContextManager[Trainer]: ...


class OwnTrainer:
    """A `Trainer` that makes its steps in this process."""

    def __init__(
        self,
        estimator: "Estimator",
        watchers: tuple["StepRate", list["Hook"]],
        should_stop: Callable[[], bool],
    ) -> None:
        self.estimator = estimator
        self.batch_size = estimator.plan.effective_batch_size
        self.steps_per_turn: float = steps_per_turn(estimator.plan.steps_per_execution)
        steps = batching.steps_on_a_board(estimator.plan.steps_per_execution)
        self.batches_on_a_board = steps * estimator.plan.replicas
        self._rate, self._hooks = watchers
        self._should_stop = should_stop

    @property
    def learning_rate(self) -> float:
        return self.estimator.learning_rate

    def next_steps(self, affordable: int, made: int) -> int:
        return int(min(self.steps_per_turn, affordable))

    def train(
        self, sample: Callable[[int], Examples], steps: int, progress: Callable[[], float]
    ) -> dict[str, float]:
        from dual_net.hooks import AfterEachStep  # Needs Keras, which loads late.

        estimator, plan = self.estimator, self.estimator.plan
        self._rate.resume()
        batches = [sample(plan.batch_size) for _ in range(steps * plan.replicas)]
        time_is_up = AfterEachStep(
            lambda: progress() >= 1 or self._should_stop(), within_call=self._should_stop
        )
        estimator.schedule.progress = progress()
        return estimator.train(lambda: batches, steps, [*self._hooks, time_is_up])


class TrainingSetup:
    """The run's training device and custom code, from which each stage starts its trainer.

    Whatever may be missing or wrong is opened at once, so that a refusal comes before any games. A
    plain CPU waits until `start`, and the workers play while TensorFlow loads.
    """

    def __init__(self, run: RunDirectory, config: LoopConfig) -> None:
        self._run = run
        self._config = config
        if config.trainer_python:
            tpu.require_reach(config.device, "the chunks of --trainer_python")
        self._interpreter = Interpreter(run, config) if config.trainer_python else None
        device = config.device
        if self._interpreter and not config.gpus:
            device = DeviceConfig(device.keras_backend, use_gpu=False)
        elif gpu.is_wanted(device) and not config.gpus:  # That has had its warning.
            device = dataclasses.replace(device, use_gpu=False)
        is_on_cpu = not (config.gpus or device.use_tpu or device.use_ipu)
        if is_on_cpu and cpu.wants_kernels(device) and not device.iterations_per_loop:
            device = dataclasses.replace(device, iterations_per_loop=_KERNEL_STEPS_PER_CALL)
        self._device = device
        self._plan: Plan | None = None
        if not is_on_cpu or device.keras_backend == "jax" or config.custom:
            self.open()
        self.code = custom_file.run(config.custom)

    def open(self) -> None:
        """Opens the device now, if it is not open yet."""
        self._plan = self._plan or hardware.open_device(self._device, self._config.training)

    def kernel_parts(self) -> tuple[str, ...]:
        """Those of `minigo.warmup.PARTS` that the run will use."""
        is_on_cpu = not self._interpreter and (self._plan is None or self._plan.device == "cpu")
        trains = is_on_cpu and cpu.wants_kernels(self._device) and not self.code.trunk
        return tuple(warmup.PARTS) if trains else (*warmup.PLAYING, "records")

    def __str__(self) -> str:
        return str(self._interpreter or self._plan or "the CPU")

    def require_fit(self, stored: Model | None) -> None:
        """Refuses custom code that fails, or that does not fit the model to be trained on."""
        if self._config.custom is None:
            return
        from dual_net import custom_trunk, extra_loss  # They need Keras, which loads late.

        if stored is None:
            self.untrained(self._config.network)
        else:
            custom_trunk.require_trainable(stored, self.code.trunk)
        if self.code.extra_loss:
            extra_loss.require_sound(self.code.extra_loss, self._config.network)

    def require_boards(self, board_sizes: tuple[int, ...]) -> None:
        """Refuses a custom trunk whose weights cannot serve all of them."""
        if self.code.trunk:
            from dual_net import custom_trunk

            custom_trunk.require_boards(self.code.trunk, self._config.network, board_sizes)

    def untrained(self, network: NetworkConfig) -> Model:
        return entry_points.untrained(network, self._config.seed or None, self.code.trunk)

    @contextlib.contextmanager
    def start(
        self,
        network: NetworkConfig,
        should_stop: Callable[[], bool],
        board_sizes: tuple[int, ...] = (),
    ) -> Iterator[Trainer]:
        run, config = self._run, self._config
        estimator = dual_net.get_estimator(
            EstimatorConfig(
                network=network,
                training=config.training,
                work_dir=run.work_dir,
                load_file=run.models,
                device=self._device,
                keep_checkpoint_max=config.storage.keep_checkpoint_max,
                trunk=self.code.trunk,
                extra_loss=self.code.extra_loss,
                board_sizes=board_sizes,
            ),
            self._plan,
        )
        estimator.require_kernel_agreement()  # before any of its weights reach a worker
        if self._interpreter:
            yield ExternalTrainer(self._interpreter, estimator, should_stop)
            return
        from dual_net import summaries

        if config.dump_graph:
            dual_net.dump_graph(estimator, config.dump_graph)
        with summaries.watch(estimator, config.summaries) as watchers:
            yield OwnTrainer(estimator, watchers, should_stop)
