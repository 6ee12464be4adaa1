"""Training through the CPU kernels, against Keras's stock layers."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import dual_net
from dual_net import devices, kernel_trunk, network
from dual_net.compat import keras
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from minigo.architecture import NetworkConfig
from minigo.backprop import passes, trunk
from preprocessing import synthetic
from preprocessing.schema import Shape
from tests.helpers import TINY, lively_model

MINIGO = {"architecture": "minigo", "input_features": "agz", "trunk_layers": 2}


def gradients_and_averages(model, variables, weights, inputs):
    """Of a random linear function of all outputs."""
    network.assign(variables, weights)
    trained = {name: variable for name, variable in variables.items() if variable.trainable}
    with tf.GradientTape() as tape:
        outputs, rng = model(inputs, training=True), np.random.default_rng(1)
        loss = sum(tf.reduce_sum(x * rng.normal(size=x.shape)) for _, x in sorted(outputs.items()))
    found = {name: x.numpy() for name, x in tape.gradient(loss, trained).items()}
    return {**network.read(variables), **found, **{name: x.numpy() for name, x in outputs.items()}}


def away_from_kinks(stock, config, weights, inputs):
    """Moves each beta so that no ReLU's input is next to 0, where rounding would pick the slope."""
    variables = network.named_variables(stock)
    for name in ["stem", *config.block_layers] if not config.gates else []:
        network.assign(variables, weights)
        before = stock.get_layer(f"{name}_bn")
        while not isinstance(after := before._outbound_nodes[0].operation, keras.layers.ReLU):
            before = after
        found = keras.Model(stock.input, before.output)(inputs, training=True).numpy()
        found = found.reshape(-1, config.conv_width)
        above, below = (
            found.min(0, where=found > 0, initial=1),
            found.max(0, where=found <= 0, initial=-1),
        )
        weights[f"{name}_bn/beta"] -= (above + below) / 2


@pytest.mark.parametrize(
    ("fields", "boards", "threads"),
    [
        ({"trunk_layers": 3}, 16, 1),
        ({"trunk_layers": 6, "conv_width": 48}, 7, 2),
        ({"trunk_layers": 5, "conv_width": 20, "board_size": 7}, 11, 3),
        ({"trunk_layers": 1, "conv_width": 3, "board_size": 19}, 2, 2),
        ({"trunk_layers": 1, "board_size": 5}, 1, 4),
        ({**MINIGO, "board_size": 13}, 5, 1),
        ({**MINIGO, "use_SE": True, "conv_width": 20, "input_features": "mlperf07"}, 6, 2),
        ({**MINIGO, "use_SE_bias": True, "use_swish": True}, 9, 2),
    ],
    ids=str,
)
def test_outputs_gradients_and_averages_match_keras(monkeypatch, fields, boards, threads):
    monkeypatch.setattr(trunk, "_LEAST_WORK", 1)
    config = NetworkConfig(**fields)
    weights, stock = lively_model(config).weights, network.build(config)
    variables = network.named_variables(stock)
    twin = kernel_trunk.twin(stock, variables, config, lambda: threads)
    assert "stem" not in [layer.name for layer in twin.layers]
    planes, komi = synthetic.positions(config, 2 * boards + 1)
    *earlier, inputs = (
        {"planes": planes[rows], "komi": komi[rows, None]}
        for rows in (slice(boards + 1), slice(boards), slice(-boards, None))
    )
    away_from_kinks(stock, config, weights, inputs)
    for batch in earlier:  # Nothing of them may linger.
        gradients_and_averages(twin, variables, weights, batch)
    found = gradients_and_averages(twin, variables, weights, inputs)
    wanted = gradients_and_averages(stock, variables, weights, inputs)
    largest = max(np.abs(wanted[name]).max() for name in variables)
    for name, values in wanted.items():
        # Batch norm cancels some gradients, and leaves only rounding of them.
        scale = max(np.abs(values).max(), 1e-3 * largest * (name in variables))
        assert np.abs(found[name] - values).max() <= 1e-3 * scale, name


@pytest.mark.parametrize("optimiser", [{}, {"lr_rates": (0.05,), "l2_strength": 0.01}])
def test_an_estimator_makes_the_same_steps_either_way(monkeypatch, optimiser):
    batches = [synthetic.batch(Shape.of(TINY), 8, seed) for seed in range(4)]
    calls, backward = [], trunk.Trunk.backward
    monkeypatch.setattr(trunk.Trunk, "backward", lambda *x: calls.append(x) or backward(*x))

    def trained(train_kernels):
        device = DeviceConfig(use_gpu=False, train_kernels=train_kernels, iterations_per_loop=2)
        training = TrainingConfig(8, warmup_steps=4, **optimiser)
        estimator = dual_net.get_estimator(EstimatorConfig(TINY, training, seed=1, device=device))
        return estimator, estimator.train(lambda: batches)

    stock, stock_losses = trained(train_kernels=False)
    assert not calls
    ours, losses = trained(train_kernels=True)
    assert sum(len(gradient.means) == 8 for _, gradient in calls) == 4
    assert losses == pytest.approx(stock_losses, rel=1e-3)
    for name, weight in stock.latest_weights().items():
        np.testing.assert_allclose(ours.latest_weights()[name], weight, atol=1e-3, err_msg=name)
    assert "PyFunc" not in "".join(ours.describe_train_step().values())


@pytest.mark.parametrize(
    ("device", "uses_them"),
    [
        ({}, True),
        ({"precision": "int8"}, True),
        ({"train_kernels": False}, False),
        ({"precision": "bfloat16"}, False),
        ({"xla": "jit"}, False),
        ({"run_eagerly": True}, False),
        ({"use_gpu": True, "emulate_device": True}, False),
    ],
    ids=str,
)
def test_only_a_plain_cpu_uses_the_kernels(device, uses_them):
    plan = devices.make_plan(DeviceConfig(**{"use_gpu": False, **device}), TrainingConfig())
    assert plan.trains_through_kernels(TINY) == uses_them
    assert not plan.trains_through_kernels(dataclasses.replace(TINY, custom_trunk="any"))


@pytest.mark.parametrize("failing", [0, 1])
def test_a_thread_that_fails_stops_the_others_and_leaves_the_trunk_usable(monkeypatch, failing):
    both, weights = trunk.Trunk(TINY, boards=4, threads=2), lively_model().weights
    weights[trunk.PROJECTIONS] = np.ones((TINY.conv_width, 1), np.float32)
    planes, komi = synthetic.positions(TINY, 4)
    wanted, _ = both.forward(planes, komi[:, None], weights)

    def forward(self):
        if self._share.index == failing:
            raise MemoryError

    monkeypatch.setattr(passes._Shift, "forward", forward)
    with pytest.raises(MemoryError):
        both.forward(planes, komi[:, None], weights)
    monkeypatch.undo()
    assert (both.forward(planes, komi[:, None], weights)[0].means == wanted.means).all()
