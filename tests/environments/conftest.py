"""These tests run minigo in the other Pythons that `make test-integration` installs."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dual_net import checkpoint, custom_trunk
from minigo import model_file
from preprocessing import chunks, schema
from tests import custom_network
from tests.helpers import (
    SMALLEST_SYMMETRIC,
    TINY,
    assert_same_update,
    lively_model,
    require,
    twin_batches,
)

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def complaints():
    """Whatever pages have logged, thrown or asked. A test must leave none."""
    found = []
    yield found
    assert not found


@pytest.fixture
def open_page(complaints):
    """Opens a page in a new context of headless Chromium, which can reach only this machine."""
    program = require(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)

        def open_page(**options):
            context = browser.new_context(**options)
            for event in ("console", "weberror", "dialog"):
                context.on(event, lambda what: complaints.append(getattr(what, "error", what)))
            return context.new_page()

        yield open_page
        browser.close()


class Twins:
    """A chunk and a model on which two replicas must train as one does in this environment."""

    SGD = ("--lr_rates=0.05,0.01", "--lr_boundaries=2", "--l2_strength=0.05")
    WARNING = (  # The chunk keeps its games' order.
        "warning: these records are raw games and are not being shuffled, which trains a weak "
        "model; give --shuffle_examples --random_rotation\n"
    )

    def __init__(self, commands, examples, folder):
        self._commands, self._folder = commands, folder
        self.chunk, self.model = folder / "chunk", folder / "start"
        chunks.write(twin_batches(examples, 5, 8), schema.Shape.of(TINY), self.chunk)
        model_file.save(lively_model(SMALLEST_SYMMETRIC), self.model)

    def use_custom_trunk(self):
        model_file.save(custom_trunk.untrained(TINY, custom_network.trunk, seed=1), self.model)

    def train(self, name):
        order = ("--noshuffle_examples", "--norandom_rotation")
        paths = (f"--load_file={self.model}", f"--work_dir={self._folder / name}")
        return ("train", self.chunk, *order, *paths)

    def assert_as_here(self, name, *flags):
        """Compares the training in folder `name` with ours. Returns our result."""
        result = self._commands.json(*self.train("here"), "--train_batch_size=16", *flags)
        theirs, ours = (checkpoint.load(self._folder / each) for each in (name, "here"))
        assert theirs.model.step == ours.model.step == 5
        assert theirs.tensors.keys() == ours.tensors.keys()
        start = {
            f"latest/{key}": weight for key, weight in model_file.load(self.model).weights.items()
        }
        # Batch norm cancels the centre of the constant plane, so its gradient is rounding noise,
        # which Adam blows up. Other libraries also round a few ReLUs the other way.
        theirs.tensors["latest/stem/kernel"][1, 1, 0] = ours.tensors["latest/stem/kernel"][1, 1, 0]
        assert_same_update(start, theirs.tensors, ours.tensors, tolerance=0.01)
        return result

    def assert_validates_as_here(self, theirs, model):
        ours = self._commands.json("validate", self.chunk, f"--load_file={model}")
        for key in ("examples", "loss", "policy_loss", "value_loss", "score_error"):
            assert theirs[key] == pytest.approx(ours[key], rel=1e-4)


@pytest.fixture
def assert_learnt(commands):
    def check(run, *flags):
        first, last = (
            commands.json("validate", run.selfplay, f"--load_file={model}", *flags)["loss"]
            for model in (run.model(0), run.root)
        )
        assert last < first - 0.1

    return check


@pytest.fixture
def twins(commands, examples, tmp_path):
    return Twins(commands, examples, tmp_path)
