import dataclasses

import numpy as np
import pytest

import dual_net
import minigo
from dual_net import checkpoint, hooks
from dual_net.config import EstimatorConfig, TrainingConfig
from minigo import model_file
from minigo.errors import InputError, MinigoError
from preprocessing import schema
from tests.helpers import TINY, lively_model


def estimator(work_dir=None, load_file=None, network=TINY, **training):
    training = TrainingConfig(**{"learning_rate": 0.01, "warmup_steps": 10} | training)
    return dual_net.get_estimator(EstimatorConfig(network, training, work_dir, load_file, seed=1))


def batches(examples, size):
    return list(schema.rebatch([examples], size))


def test_it_learns_a_batch_by_heart_and_exports_what_it_predicts(examples, tmp_path):
    batch, learner = batches(examples, 64)[0], estimator()
    before = learner.evaluate(lambda: [batch])
    learner.train(lambda: [batch] * 150)
    after = learner.evaluate(lambda: [batch])
    assert learner.step == 150
    entropy = -(batch.policy * np.log(batch.policy + 1e-30)).sum(axis=1).mean()
    assert after["policy_loss"] - entropy < (before["policy_loss"] - entropy) / 2
    assert after["ownership_loss"] < before["ownership_loss"] / 2

    learner.export(tmp_path / "m")
    kernel = minigo.load_model(tmp_path / "m").evaluate(batch.planes, batch.komi)
    for ours, theirs in zip(kernel, learner.predict(batch.planes, batch.komi), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)
    assert np.corrcoef(kernel.value, batch.value)[0, 1] > 0.9
    assert np.corrcoef(kernel.score, batch.score)[0, 1] > 0.9


def test_losses_follow_their_formulas_and_the_records_weights(examples, tmp_path):
    model_file.save(lively_model(), tmp_path / "m")
    known = np.float32(np.arange(len(examples.value)) % 3 == 0)
    examples = examples._replace(ownership_weight=known, score_weight=known)
    losses = estimator(load_file=tmp_path / "m").evaluate(lambda: batches(examples, 100))

    def cross_entropy(target, guess):
        return (
            -((1 + target) * np.log((1 + guess) / 2) + (1 - target) * np.log((1 - guess) / 2)) / 2
        )

    guess = minigo.load_model(tmp_path / "m").evaluate(examples.planes, examples.komi)
    over_legal = guess.policy / (guess.policy * examples.legal).sum(axis=1, keepdims=True)
    policy = -(examples.policy * np.log(over_legal)).sum(axis=1)
    value = cross_entropy(examples.value, guess.value)
    ownership = cross_entropy(examples.ownership, guess.ownership).mean(axis=1)
    error = np.abs(guess.score - examples.score)
    huber = np.where(error < 5, (error / 5) ** 2 / 2, error / 5 - 0.5)
    expected = {
        "loss": np.mean(policy + 1.2 * value + known * (2 * ownership + 0.15 * huber)),
        "policy_loss": policy.mean(),
        "value_loss": value.mean(),
        "ownership_loss": np.average(ownership, weights=known),
        "score_error": np.average(error, weights=known),
    }
    assert losses == pytest.approx(expected, rel=1e-3)


def test_training_goes_on_from_a_checkpoint_as_if_it_had_never_stopped(examples, tmp_path):
    data = batches(examples, 32)[:8]
    steady = estimator(tmp_path, average_steps=3)
    steady.train(lambda: data * 5)
    steady.schedule.level = 0.3
    steady.notes = {"anything": [1, 2]}
    steady.save_checkpoint()
    resumed = estimator(tmp_path, average_steps=3)
    assert (resumed.step, resumed.notes) == (40, {"anything": [1, 2]})
    for learner in (steady, resumed):
        learner.train(lambda: data, steps=4)
    assert resumed.schedule.level == pytest.approx(0.7)
    for name, weight in steady.model().weights.items():
        np.testing.assert_allclose(resumed.model().weights[name], weight, atol=1e-6)
    assert minigo.load_model(checkpoint.path_in(tmp_path)).step == 40


def test_the_rate_warms_up_anneals_and_warms_up_again(examples):
    learner, data, rates = estimator(warmup_steps=4), batches(examples, 8), []
    note = hooks.AfterEachStep(lambda: rates.append(float(note.model.optimizer.learning_rate)))
    for progress, steps in [(0.0, 5), (5 / 6, 1), (1.0, 1), (0.5, 4)]:
        learner.schedule.progress = progress
        learner.train(lambda: data, steps, [note])
    levels = [0.25, 0.5, 0.75, 1, 1, 0.55, 0.1, 0.35, 0.6, 0.85, 1]
    assert rates == pytest.approx([0.01 * level for level in levels])


def test_the_rate_can_fall_from_earlier_in_the_run(examples):
    learner, rates = estimator(warmup_steps=0, anneal_from=0.1), []
    for progress in (0.1, 0.4, 0.7, 1.0):
        learner.schedule.progress = progress
        learner.train(lambda: batches(examples, 8), 1)
        rates.append(learner.schedule.learning_rate)
    assert rates == pytest.approx([0.01, 0.007, 0.004, 0.001])


def test_the_model_is_an_exponential_average_of_the_weights(examples, tmp_path):
    start = dataclasses.replace(model_file.untrained(TINY, 0), step=10_000)
    model_file.save(start, tmp_path / "m")
    learner = estimator(tmp_path, tmp_path / "m", average_steps=20)
    learner.train(lambda: batches(examples, 8), steps=10)
    learner.save_checkpoint()
    stored, kept = checkpoint.load(tmp_path), np.exp(-10 / 20)
    for name, weight in stored.model.weights.items():
        latest = stored.tensors[f"latest/{name}"]
        assert (latest != start.weights[name]).any()
        np.testing.assert_allclose(
            weight, kept * start.weights[name] + (1 - kept) * latest, atol=1e-6
        )


def test_divergence_stops_training_and_spoils_no_checkpoint(examples, tmp_path):
    learner = estimator(tmp_path, learning_rate=1e30)
    learner.save_checkpoint()
    with pytest.raises(MinigoError, match="--learning_rate"):
        learner.train(lambda: batches(examples, 8))
    with pytest.raises(MinigoError):
        learner.save_checkpoint()
    assert checkpoint.load(tmp_path).model.step == 0


def test_a_stored_network_of_another_shape_is_refused(model):
    with pytest.raises(InputError, match="conv_width=16"):
        estimator(load_file=model, network=dataclasses.replace(TINY, conv_width=32))


def test_sgd_follows_minigos_rates_momentum_and_l2(examples, tmp_path):
    """With no weight on any target, the gradient is that of the L2 loss alone."""
    start = lively_model()
    model_file.save(start, tmp_path / "m")
    blank = batches(examples, 8)[0]._replace(**dict.fromkeys(schema.WEIGHT_KEYS, np.zeros(8, "f")))
    sgd = {"lr_rates": (0.5, 0.1), "lr_boundaries": (2,), "sgd_momentum": 0.8, "l2_strength": 0.1}
    learner = estimator(tmp_path, tmp_path / "m", **sgd)
    learner.train(lambda: [blank] * 2)
    learner.save_checkpoint()
    learner.restore(checkpoint.load(tmp_path))
    learner.train(lambda: [blank] * 3)
    scale, velocity = 1.0, 0.0
    for rate in (0.5, 0.5, 0.5, 0.1, 0.1):
        velocity = 0.8 * velocity - rate * 0.1 * scale
        scale += velocity
    for name, weight in learner.latest_weights().items():
        if "moving_" not in name:
            expected = start.weights[name] * (scale if name.endswith(("kernel", "gamma")) else 1)
            np.testing.assert_allclose(weight, expected, rtol=1e-5)
    assert learner.learning_rate == 0.1
    penalty = sum(
        0.1 * np.square(weight).sum() / 2
        for name, weight in learner.model().weights.items()
        if name.endswith(("kernel", "gamma"))
    )
    assert learner.evaluate(lambda: [blank])["loss"] == pytest.approx(penalty, rel=1e-4)

    with_muon = estimator(tmp_path)
    assert (with_muon.step, with_muon.learning_rate) == (2, 0)


def test_only_the_newest_checkpoints_are_kept(tmp_path):
    for step in (90, 1, 2, 3, 4):
        model = dataclasses.replace(model_file.untrained(TINY), step=step)
        checkpoint.save(checkpoint.Checkpoint(model), tmp_path, keep=2)
    assert list(model_file.numbered_models(tmp_path / "checkpoints")) == [3, 4]
    assert checkpoint.load(tmp_path).model.step == 4
