"""What version 1 of each format looked like. These files never change: later versions add theirs.

`expected.json` holds what the code that wrote them made of them.
"""

import json

import numpy as np
import pytest

import dual_net
import minigo
import preprocessing
from dual_net import checkpoint
from minigo import model_file
from preprocessing import shards
from tests.helpers import STORED_RUN
from tests.stored.answers import assert_same_answer
from tests.stored.custom_trunk.trunk import trunk

FOLDER = STORED_RUN.parent
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_gives_the_same_answers(name):
    evaluator = minigo.load_model(FOLDER / name)
    assert_same_answer(evaluator, EXPECTED["moves"], EXPECTED["models"][name])


def test_a_shard_reads_the_same_with_and_without_tensorflow():
    path = FOLDER / EXPECTED["shard"]["path"]
    shard = shards.read(path)
    assert [game.length for game in shard.games] == EXPECTED["shard"]["lengths"]
    sums = {name: np.sum(array, dtype=float) for name, array in shard.examples._asdict().items()}
    assert sums == pytest.approx(EXPECTED["shard"]["sums"], abs=1e-3)
    (batch,) = preprocessing.get_input_tensors(str(path), len(shard.examples.value))
    assert np.sum(batch.planes, dtype=float) == sums["planes"]


def test_a_run_goes_on_from_its_checkpoint(commands, stored_run):
    before, stored = stored_run.read_metrics(), checkpoint.load(stored_run.work_dir)
    assert stored.model.step == before[-1]["step"] == model_file.load(stored_run.root).step
    assert {name.partition("/")[0] for name in stored.tensors} == {"latest", "momentum", "velocity"}
    loop = ("loop", f"--base_dir={stored_run.root}", "--games_per_generation=16")
    commands.json(*loop, "--iterations=7")
    assert not commands.err
    *history, line = stored_run.read_metrics()
    assert history == before
    assert line["step"] > before[-1]["step"]
    assert line["window"] > EXPECTED["positions_kept"]
    assert line["policy_loss"] < before[0]["policy_loss"]


def test_a_model_with_a_custom_trunk_still_fits_it_and_gives_the_same_answers():
    folder = FOLDER.with_name("custom_trunk")
    evaluator = dual_net.load_evaluator(folder / "model.safetensors", trunk)
    expected = json.loads((folder / "expected.json").read_text())
    assert_same_answer(evaluator, EXPECTED["moves"], expected)
