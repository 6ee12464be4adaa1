"""The loop's training: steps on the replay window, fresh weights for the workers, checkpoints."""

import numpy as np

from preprocessing.window import ReplayWindow
from rl_loop.pacing import Pacer
from rl_loop.run.state import LoopState
from rl_loop.training.trainers import Trainer
from rl_loop.workers.handout import Handout


class Learner:
    """A trainer at work in a run, whose `state` it keeps up to date."""

    def __init__(
        self,
        trainer: Trainer,
        window: ReplayWindow,
        state: LoopState,
        pacer: Pacer,
        handout: Handout,
        rng: np.random.Generator,
    ) -> None:
        self.trainer = trainer
        self._window = window
        self._state = state
        self._pacer = pacer
        self._handout = handout
        self._rng = rng

    def train(self, backlog: int = 0) -> None:
        """Makes the steps that the pacer allows, and at least one, while `backlog` shards wait."""
        trainer, estimator = self.trainer, self.trainer.estimator
        estimator.kernel_threads = self._pacer.training_threads(backlog)
        with self._state.timing("training"):
            before = estimator.step
            losses = trainer.train(
                sample=lambda count: self._window.sample(count, self._rng),
                steps=max(1, self._pacer.next_steps(trainer)),
                progress=self._pacer.progress,
            )
            self._state.note_training(estimator.step - before, trainer.batch_size, losses)
            if not self._handout.is_gated:
                self._handout.give(estimator.model())

    def save(self) -> None:
        """Writes the checkpoint, with the loop's state in it."""
        self._pacer.progress()
        self.trainer.estimator.notes = self._state.as_notes()
        self.trainer.estimator.save_checkpoint()
        self._pacer.note_checkpoint()
