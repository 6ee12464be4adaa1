"""The loop's training: steps on the replay window, fresh weights for the workers, checkpoints."""

import functools
import math

from dual_net import checkpoint
from rl_loop.background.lane import Lane
from rl_loop.background.sampler import Sampler
from rl_loop.pacing import Pacer
from rl_loop.run.state import LoopState
from rl_loop.training.trainers import Trainer
from rl_loop.workers.handout import Handout


class Learner:
    """A trainer at work in a run, whose `state` it keeps up to date. It writes on `disk`."""

    def __init__(
        self,
        trainer: Trainer,
        sampler: Sampler,
        state: LoopState,
        pacer: Pacer,
        handout: Handout,
        disk: Lane,
    ) -> None:
        self.trainer = trainer
        self._sampler = sampler
        self._state = state
        self._pacer = pacer
        self._handout = handout
        self._disk = disk

    @property
    def examples_in_a_turn(self) -> int:
        """0 if the trainer takes a whole generation at once."""
        examples = self.trainer.steps_per_turn * self.trainer.batch_size
        return int(examples) if math.isfinite(examples) else 0

    def train(self, backlog: int = 0) -> None:
        """Makes the steps that the pacer allows, and at least one, while `backlog` shards wait."""
        trainer, estimator = self.trainer, self.trainer.estimator
        estimator.kernel_threads = self._pacer.training_threads(trainer, backlog)
        # A trainer that will have to wait for games anyway should get batches that include them.
        self._sampler.begin_turn(examples_in_next=self.examples_in_a_turn if backlog else 0)
        with self._state.timing("training"):
            before = estimator.step
            losses = trainer.train(
                sample=self._sampler.sample,
                steps=max(1, self._pacer.next_steps(trainer)),
                progress=self._pacer.progress,
            )
            self._state.note_training(estimator.step - before, trainer.batch_size, losses)
            if not self._handout.is_gated and self._handout.claim_turn():
                self._disk.submit(functools.partial(self._handout.give, estimator.model()))

    def save(self) -> None:
        """Has the checkpoint written, with the loop's state in it."""
        self._pacer.progress()
        estimator = self.trainer.estimator
        estimator.notes = self._state.as_notes()
        work_dir, keep = estimator.config.work_dir, estimator.config.keep_checkpoint_max
        assert work_dir is not None
        self._disk.submit(functools.partial(checkpoint.save, estimator.state(), work_dir, keep))
        self._pacer.note_checkpoint()
