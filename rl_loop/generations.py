"""Closes a generation, and stores it so that a kill at any moment loses nothing.

There are three steps, and training goes on during all of them: the checkpoint, which holds all that
the other two need; the model, with a snapshot to roll back to; and the line of metrics, with the
rating. A run that was killed between them finishes them when it goes on.
"""

import dataclasses
import functools

import numpy as np

from minigo import model_file
from minigo.model_file import Model
from preprocessing.schema import Examples
from rl_loop.background.lane import Lane
from rl_loop.config import LoopConfig
from rl_loop.evaluation.chronicle import Chronicle
from rl_loop.pacing import Pacer
from rl_loop.run import metrics, snapshots
from rl_loop.run.metrics import BoardMetrics, Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.training.learner import Learner
from rl_loop.workers.handout import Handout
from rl_loop.workers.supply import GameSupply


def lacks_metrics(state: LoopState, history: list[Metrics]) -> bool:
    """Whether the newest generation's last step is still to be done."""
    return state.line.get("generation", 0) > (history[-1]["generation"] if history else 0)


def _pooled(losses: dict[int, BoardMetrics], shares: dict[int, float]) -> Metrics:
    """Each board counts as much as it does in the training losses."""
    rows, weights = list(map(metrics.numbers, losses.values())), [shares[size] for size in losses]
    return metrics.named(
        {name: float(np.average([row[name] for row in rows], weights=weights)) for name in rows[0]}
    )


@dataclasses.dataclass(frozen=True)
class Generations:
    """Adds generations to a run. `disk` is the lane that writes its checkpoints."""

    run: RunDirectory
    config: LoopConfig
    state: LoopState
    pacer: Pacer
    supply: GameSupply
    learner: Learner
    handout: Handout
    chronicle: Chronicle
    disk: Lane

    def close(self) -> None:
        """Makes a generation of the weights as they are now."""
        if not self.state.fresh_steps and len(self.supply.windows):
            self.learner.train()  # Its games were too few to earn a step.
            if not self.state.fresh_steps:  # Training was stopped.
                return
        self.disk.wait()  # A checkpoint can restore only its own generation's model.
        self.state.next_generation(self.config.network.board_size, self._figures())
        self.learner.save()
        self.publish()
        self.supply.prune(after=self.disk)

    def check(self) -> None:
        """Raises if storing or rating a generation has failed."""
        self.disk.check()
        self.chronicle.check()

    def wait(self) -> None:
        """Until all generations are stored and rated."""
        self.disk.wait()
        self.chronicle.wait()

    def publish(self) -> None:
        """Starts whatever must still follow the newest generation's checkpoint."""
        state, estimator = self.state, self.learner.trainer.estimator
        if not self.run.model(state.generation).exists():
            estimator.require_kernel_agreement()
            self.disk.submit(functools.partial(self._store, state.copy(), estimator.model()))
        if lacks_metrics(state, self.chronicle.history):
            is_final = self.pacer.progress() >= 1
            self.disk.submit(functools.partial(self.chronicle.add, state.line, is_final))
        self.supply.expect(self.config.games_per_generation)

    def _store(self, state: LoopState, model: Model) -> None:
        snapshots.save(self.run, state)
        model_file.save(model, self.run.model(state.generation))

    def _figures(self) -> Metrics:
        trainer, held_out = self.learner.trainer, self.supply.held_out()
        figures: Metrics = {
            "step": trainer.estimator.step,
            "learning_rate": trainer.learning_rate,
            "window": len(self.supply.windows),
            "trunk_layers": self.config.network.trunk_layers,
            "conv_width": self.config.network.conv_width,
            "num_readouts": self.config.search.num_readouts,
        }
        losses = {size: self._losses(examples) for size, examples in held_out.items()}
        if losses:
            figures |= _pooled(losses, self.supply.windows.shares_of_batches())
        if self.config.stage_mix:
            figures["board_size"] = self.config.network.board_size
            figures["boards"] = {
                str(size): {"window": len(window), **losses.get(size, {})}
                for size, window in self.supply.windows.by_board.items()
            }
        return figures | self.handout.resignation_figures()

    def _losses(self, held_out: Examples) -> BoardMetrics:
        return metrics.named(
            self.learner.trainer.estimator.evaluate(lambda: [held_out]), "holdout_{}"
        )
