"""Hands training to `train.py` in another interpreter, such as that of Graphcore's SDK.

Each generation's examples go there as a shuffled chunk, with a copy of the checkpoint. The run's
own checkpoint changes only when the result has come back whole.
"""

import contextlib
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dual_net import batching, checkpoint
from flags import configs
from minigo import files
from minigo.architecture import NetworkConfig
from preprocessing import chunks
from preprocessing.config import AS_RECORDED
from preprocessing.schema import Examples
from rl_loop.config import LoopConfig
from rl_loop.run.run_directory import RunDirectory
from rl_loop.training import other_python

if TYPE_CHECKING:
    from dual_net.estimator import Estimator

_LOSSES = ("loss", "policy_loss", "value_loss", "ownership_loss", "score_error", "extra_loss")


class Interpreter:
    """The run's `--trainer_python`. Making one checks that it has the device."""

    def __init__(self, run: RunDirectory, config: LoopConfig) -> None:
        self.config = config
        self._root = run.work_dir.absolute() / "trainer"
        self._tensorboard = run.work_dir.absolute() / "tensorboard"
        shutil.rmtree(self._root, ignore_errors=True)  # What a killed run left.
        self.plan = self.train(config.network, other_python.PROBE, lambda: False) or {}

    def __str__(self) -> str:
        return f"{self.plan['device']}, in {self.config.trainer_python}"

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A work directory that shares only TensorBoard's folder with the run's."""
        files.make_folder(self._root)
        self._tensorboard.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._root) as name:
            Path(name, "tensorboard").symlink_to(self._tensorboard)
            yield Path(name)

    def train(
        self, network: NetworkConfig, arguments: Sequence[str], should_stop: Callable[[], bool]
    ) -> dict[str, Any] | None:
        config = self.config
        flags = configs.as_flags(network, config.training, config.device, AS_RECORDED)
        if config.custom:
            flags.append(f"--custom={config.custom.path}")
        return other_python.train(config.trainer_python or "", [*flags, *arguments], should_stop)


class ExternalTrainer:
    """A `Trainer` in another interpreter, which is slow to start and so runs once a generation."""

    steps_per_turn = math.inf

    def __init__(
        self, interpreter: Interpreter, estimator: "Estimator", should_stop: Callable[[], bool]
    ) -> None:
        self.estimator = estimator
        self.batch_size = interpreter.plan["effective_batch_size"]
        self.batches_on_a_board = batching.steps_on_a_board(interpreter.plan["iterations_per_loop"])
        self.learning_rate = estimator.learning_rate
        self._interpreter = interpreter
        self._should_stop = should_stop
        config = interpreter.config
        self._first_time = ["--profile"] if config.summaries.profile else []
        if config.dump_graph:
            self._first_time.append(f"--dump_graph={config.dump_graph.absolute()}")

    def next_steps(self, affordable: int, made: int) -> int:
        """Whole device calls, or else a power of two; the rest of the credit stays.

        An IPU compiles for minutes for each new length of call.
        """
        if made or affordable < 1:
            return 0
        call = self._interpreter.plan["iterations_per_loop"]
        return affordable // call * call or 1 << affordable.bit_length() - 1

    def train(
        self, sample: Callable[[int], Examples], steps: int, progress: Callable[[], float]
    ) -> dict[str, float]:
        config, network = self._interpreter.config, self.estimator.config.network

        def should_stop() -> bool:
            progress()  # Keeps the clock and the progress bar going.
            return self._should_stop()

        with self._interpreter.scratch() as folder:
            batches = (sample(self.batch_size) for _ in range(steps))
            chunks.write_by_board(batches, network.input_features, folder / "chunk")
            checkpoint.save(self.estimator.state(), folder)
            # With no step count it makes one pass, and scales nothing.
            arguments = [
                str(folder / "chunk"),
                f"--work_dir={folder}",
                "--keep_checkpoint_max=1",
                f"--board_sizes={','.join(map(str, self.estimator.board_sizes))}",
                f"--run_progress={progress()}",
                *self._first_time,
                f"--summary_steps={config.summaries.summary_steps}",
            ]
            result = self._interpreter.train(network, arguments, should_stop)
            state = checkpoint.load(folder)
        if result is None or state is None:
            return {}
        self.estimator.restore(state)
        self.learning_rate, self._first_time = result["learning_rate"], []
        return {name: result[name] for name in _LOSSES if name in result}
