import numpy as np
import pytest

from dual_net import muon
from dual_net.compat import keras


@pytest.mark.parametrize("shape", [(3, 3, 21, 16), (12, 40)])
@pytest.mark.parametrize("beside_kernels", [False, True])
def test_a_matrix_steps_evenly_along_its_gradients_singular_directions(shape, beside_kernels):
    rng, variable, optimizer = (
        np.random.default_rng(0),
        keras.Variable(np.zeros(shape, "float32")),
        muon.build(0, beside_kernels=beside_kernels),
    )
    gradient = np.float32(rng.normal(size=shape) * np.geomspace(0.1, 1, shape[-1]))
    optimizer.learning_rate.assign(0.01)
    optimizer.apply([keras.ops.convert_to_tensor(gradient)], [variable])
    step, gradient = (array.reshape(-1, shape[-1]) for array in (-variable.numpy(), gradient))
    left, _, right = np.linalg.svd(gradient, full_matrices=False)
    turned = left.T @ step @ right.T / (0.01 * 0.5 * np.sqrt(max(step.shape)))
    np.testing.assert_allclose(turned, np.diag(np.diag(turned)), atol=1e-3)
    assert 0.65 < np.diag(turned).min() <= np.diag(turned).max() < 1.25


def test_a_head_steps_as_under_adam():
    variable, optimizer = keras.Variable(np.zeros((16, 1), "float32")), muon.build(0)
    gradient = np.linspace(-1, 1, 16, dtype=np.float32)[:, None]
    optimizer.learning_rate.assign(0.01)
    optimizer.apply([keras.ops.convert_to_tensor(gradient)], [variable])
    np.testing.assert_allclose(variable.numpy(), -0.01 * np.sign(gradient), rtol=1e-3)


@pytest.mark.parametrize("shape", [(16, 1), (16,), (3, 3, 21, 16)])
def test_the_steps_beside_the_kernels_are_the_plain_ones(shape):
    """The gradients have a low rank, where the shortcut through the Gram matrix is worst."""
    rng = np.random.default_rng(0)
    gradients = np.float32(rng.normal(size=(5, *shape[:-1], 1)) * rng.normal(size=shape[-1]))

    def trained(beside_kernels):
        variable = keras.Variable(np.full(shape, 0.01, "float32"))
        optimizer = muon.build(0.03, beside_kernels=beside_kernels)
        optimizer.learning_rate.assign(0.01)
        for gradient in gradients:
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [variable])
        return variable.numpy()

    np.testing.assert_allclose(trained(True), trained(False), atol=1e-5)
