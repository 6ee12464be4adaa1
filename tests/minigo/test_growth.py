import dataclasses

import numpy as np
import pytest

from minigo import growth, model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from minigo.inference.cpu_evaluator import CpuEvaluator
from tests.helpers import TINY, lively_model


@pytest.mark.parametrize(
    ("before", "after"),
    [((1, 16), (1, 24)), ((3, 16), (5, 16)), ((5, 8), (8, 40)), ((4, 8), (2, 9))],
)
def test_a_grown_network_computes_what_the_small_one_did(examples, before, after):
    small = lively_model(dataclasses.replace(TINY, trunk_layers=before[0], conv_width=before[1]))
    large = growth.grown(small, *after, seed=1)
    assert (large.config.trunk_layers, large.config.conv_width) == tuple(map(max, before, after))
    ours, theirs = (
        CpuEvaluator(model).evaluate(examples.planes, examples.komi) for model in (large, small)
    )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-5)


def test_minigos_architecture_cannot_grow():
    model = model_file.untrained(NetworkConfig("minigo", "agz", 5, 1, 8), 0)
    assert growth.grown(model, 1, 4) is model
    with pytest.raises(InputError, match="cannot grow"):
        growth.grown(model, 2, 8)
