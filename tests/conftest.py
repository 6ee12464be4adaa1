import contextlib
import importlib.util
import json
import os
import shutil
import signal
import uuid

import pytest

import preprocessing
from dual_net import runtime
from minigo import model_file, warmup
from preprocessing import shards
from rl_loop import cli
from rl_loop.run.run_directory import RunDirectory
from tests import services
from tests.helpers import ROOT, STORED_RUN, TINY, play_games, require

os.environ["NO_GCE_CHECK"] = "true"  # Nothing may ask a cloud's metadata server for a token.
os.environ.pop("BOARD_SIZE", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Hundreds of children would each compile it all.
# A shell's background job ignores Ctrl-C, and so would the programs that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Before any test module imports TensorFlow, so that it runs as in the product.
runtime.start(cpus=2)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("cluster", "environments"):
            item.add_marker(pytest.mark.integration)


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    warmup.compile_kernels(parts=warmup.PARTS)


@pytest.fixture(scope="session")
def games():
    """Twelve 5x5 games."""
    return play_games(12)


@pytest.fixture
def shard(tmp_path, games):
    path = tmp_path / "data" / "games.tfrecord.zz"
    path.parent.mkdir()
    path.write_bytes(shards.dumps(games))
    return path


@pytest.fixture
def examples(shard):
    return shards.read(shard).examples


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.safetensors"
    model_file.save(model_file.untrained(TINY, 0), path)
    return path


@pytest.fixture
def stored_run(tmp_path):
    return RunDirectory(shutil.copytree(STORED_RUN, tmp_path / "stored"))


class Commands:
    """Runs commands in this process, which spares each one TensorFlow's start-up."""

    def __init__(self, capfd):
        self._capfd = capfd

    def run(self, *arguments):
        self._capfd.readouterr()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
        status = cli.main(list(map(str, arguments)))
        for number, handler in handlers.items():
            signal.signal(number, handler)
        self.out, self.err = self._capfd.readouterr()
        return status

    def json(self, *arguments):
        assert self.run(*arguments, "--json") == 0, self.err
        return json.loads(self.out.splitlines()[-1])

    def refusal(self, *arguments):
        """The one line with which a command refuses wrong input."""
        assert self.run(*arguments) == 2
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def commands(capfd):
    return Commands(capfd)


@pytest.fixture
def old_python():
    path = ROOT / ".venvs" / "tf26" / "bin" / "python"
    require(path.exists(), "TensorFlow 2.6 (see `make test-integration`)")
    return str(path)


@pytest.fixture(scope="session")
def emulator():
    has_google = importlib.util.find_spec("google.cloud")
    require(has_google and importlib.util.find_spec("google.cloud.bigtable"), "Bigtable's client")
    with services.bigtable_emulator() as address:
        yield address


class Table:
    """A new table's name and flags, and ways to look into it."""

    def __init__(self, address, stack):
        self.address, self.name, self._stack = address, uuid.uuid4().hex, stack
        self.flags = ("--use_bt", "--cbt_project=p", "--cbt_instance=i", f"--cbt_table={self.name}")

    def open(self, suffix=""):
        queue = preprocessing.GameQueue("p", "i", self.name + suffix)
        return self._stack.enter_context(contextlib.closing(queue))

    def reader(self, cursor=None, warn=pytest.fail):
        from preprocessing.bigtable.reader import TableReader

        return TableReader([self.open(), self.open("-nr")], cursor, 4, 10**6, warn)

    def game_ids(self, reader=None):
        reader = reader or self.reader()
        return [
            game.game_id for each in iter(reader.take, None) for game in reader.read(each).games
        ]


@pytest.fixture
def table(emulator, monkeypatch):
    monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", emulator)
    with contextlib.ExitStack() as stack:
        yield Table(emulator, stack)


@pytest.fixture
def proxy(table, monkeypatch):
    """From here on, clients reach the emulator through a proxy that can be cut."""
    with contextlib.closing(services.Proxy(table.address)) as proxy:
        monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", proxy.address)
        yield proxy


@pytest.fixture
def relay(table, monkeypatch):
    """From here on, clients reach the emulator through a server that sees each call."""
    with contextlib.closing(services.BigtableRelay(table.address)) as relay:
        monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", relay.address)
        yield relay
