import numpy as np
import pytest

from dual_net import muon
from dual_net.compat import keras


@pytest.mark.parametrize("shape", [(3, 3, 21, 16), (12, 40)])
def test_a_matrix_steps_evenly_along_its_gradients_singular_directions(shape):
    rng, variable, optimizer = (
        np.random.default_rng(0),
        keras.Variable(np.zeros(shape, "float32")),
        muon.build(0),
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
