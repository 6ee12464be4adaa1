"""A symmetric network's checkpoint, and what the code that wrote it made of it. Neither changes."""

import json
import shutil
from pathlib import Path

import minigo
from dual_net import checkpoint
from tests.helpers import assert_tied
from tests.stored.answers import assert_same_answer

FOLDER = Path(__file__).with_name("symmetric")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_its_model_gives_the_same_answers():
    evaluator = minigo.load_model(FOLDER / "checkpoint.safetensors")
    assert_same_answer(evaluator, EXPECTED["moves"], EXPECTED["answer"])


def test_its_weights_have_the_ties_that_training_keeps(tmp_path):
    shutil.copy(FOLDER / "checkpoint.safetensors", tmp_path)
    model = checkpoint.load(tmp_path).model
    assert model.config.architecture == "symmetric"
    assert_tied(model.config, model.weights)
