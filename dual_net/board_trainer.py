"""A compiled Keras model with its optimiser, for one board size.

Devices compile for fixed shapes. So an Estimator has one of these for each size that it trains on,
and moves the weights from one to the next.
"""

from __future__ import annotations

from typing import Any, Callable

from dual_net import backends, compat, network, objective, optimizer
from dual_net.config import EstimatorConfig
from dual_net.devices.plan import Plan
from minigo import architecture, board_weights
from preprocessing import synthetic
from preprocessing.schema import Shape


class BoardTrainer:
    """The network on one board. A step through the CPU kernels asks for its `kernel_threads`."""

    def __init__(
        self,
        config: EstimatorConfig,
        plan: Plan,
        board_size: int,
        kernel_threads: Callable[[], int],
    ) -> None:
        self.config = config.network.on_board(board_size)
        self._batch_size = plan.batch_size
        # Graphcore sums the replicas' gradients, but hides them from Keras, which would divide.
        self.loss_share = 1 / plan.replicas if plan.graphcore else 1.0
        training, fitter = config.training, backends.get(plan.backend).Fitter
        l2_strength = training.sgd.l2_strength if training.sgd else 0.0
        with plan.scope():
            self.network = network.build(
                self.config, plan.precision, l2_strength * self.loss_share, trunk=config.trunk
            )
            self.variables = network.named_variables(self.network)
            self.model = objective.training_model(self.network, self.config, config.extra_loss)
            self.optimizer, self.slots = optimizer.build(
                training,
                plan,
                variables=network.trainable(self.variables, self.model),
                ties=architecture.ties(self.config),
            )
            self.model.compile(
                self.optimizer,
                run_eagerly=plan.run_eagerly,
                **objective.losses_and_metrics(
                    training, self.config, self.loss_share, bool(config.extra_loss)
                ),
                **fitter.compile_options(plan),
            )
            if plan.trains_through_kernels(self.config):
                self.train_step = self._step_through_kernels(kernel_threads)
                self.fitter = fitter(self.model, plan, self.train_step)
            else:
                self.train_step = self.model.train_step
                self.fitter = fitter(self.model, plan)
        if plan.strategy is None:
            _, targets, weights = self.sample_batch()
            compat.build_metrics(self.model, targets, weights)

    @property
    def step(self) -> int:
        return int(self.optimizer.iterations.numpy())

    def take_over(self, other: BoardTrainer) -> None:
        """Goes on where another has stopped. What each board keeps apart stays as it is."""
        for ours, theirs in ((self.variables, other.variables), (self.slots, other.slots)):
            shared = {x: ours[x] for x in ours if not board_weights.is_kept_apart(x)}
            network.assign(shared, network.read({name: theirs[name] for name in shared}))
        self.optimizer.iterations.assign(other.step)

    def sample_batch(self) -> Any:
        batch = synthetic.batch(Shape.of(self.config), self._batch_size, seed=0)
        return objective.batch_converter(self.model)(batch)

    def _step_through_kernels(self, threads: Callable[[], int]) -> Callable[[Any], Any]:
        from dual_net import kernel_trunk  # It needs TensorFlow.

        twin = kernel_trunk.twin(self.model, self.variables, self.config, threads)
        return kernel_trunk.train_step(self.model, twin)
