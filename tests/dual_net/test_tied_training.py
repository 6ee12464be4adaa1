"""Training keeps the ties of a symmetric network, whatever makes the steps."""

import numpy as np
import pytest

import dual_net
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from minigo import model_file
from preprocessing import schema
from tests.helpers import SMALLEST_SYMMETRIC, SYMMETRIC, assert_tied

SGD = {"lr_rates": (0.05,), "l2_strength": 0.01}
TWO_GPUS = {"use_gpu": True, "emulate_device": True, "gpu_device_list": (0, 1), "xla": "off"}


@pytest.mark.parametrize(
    ("network", "optimiser", "device"),
    [
        (SYMMETRIC, {"warmup_steps": 0}, {"use_gpu": False}),
        (SMALLEST_SYMMETRIC, SGD, {**TWO_GPUS, "precision": "float16", "iterations_per_loop": 2}),
    ],
    ids=["muon through the kernels", "sgd on two replicas with a loss scale"],
)
def test_every_weight_moves_and_stays_tied(examples, tmp_path, network, optimiser, device):
    start = model_file.untrained(network, seed=1)
    model_file.save(start, tmp_path / "start")
    config = EstimatorConfig(
        network,
        TrainingConfig(8, **optimiser),
        load_file=tmp_path / "start",
        device=DeviceConfig(**device),
    )
    estimator = dual_net.get_estimator(config)
    estimator.train(lambda: schema.rebatch([examples], 8), 6)
    weights = estimator.latest_weights()
    assert [name for name in weights if np.array_equal(weights[name], start.weights[name])] == []
    assert_tied(network, weights)
