import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.config import EngineConfig, SearchConfig
from minigo.gtp.engine import Engine
from minigo.gtp.protocol import Connection
from minigo.inference.cpu_evaluator import CpuEvaluator

NINE = NetworkConfig(trunk_layers=1, conv_width=16, fc_width=16)
PROGRAM = Path(sys.executable).with_name("minigo")


class Controller:
    """Speaks to an engine byte for byte."""

    def __init__(self, to_engine, from_engine):
        self._to, self._from = to_engine, from_engine

    def write(self, text):
        self._to.write(text if isinstance(text, bytes) else f"{text}\n".encode())
        self._to.flush()

    def line(self):
        line = self._from.readline().decode("ascii")
        assert line.endswith("\n"), "the engine has ended"
        return line[:-1]

    def reply(self):
        return "\n".join(iter(self.line, ""))

    def raw(self, command):
        self.write(command)
        return self.reply()

    def __call__(self, *commands):
        """The text of the last reply. All must succeed."""
        for command in commands:
            reply = self.raw(command)
            assert reply.startswith("="), (command, reply)
        return reply[1:].strip()

    def draw(self, diagram):
        rows = [line.split() for line in diagram.strip().splitlines()]
        self(f"boardsize {len(rows)}")
        for number, row in enumerate(reversed(rows), 1):
            for letter, point in zip("ABCDEFGHJ", row, strict=False):
                if point != ".":
                    self(f"play {'b' if point == 'X' else 'w'} {letter}{number}")


@pytest.fixture
def start():
    """Starts engines on threads, which spares each a process."""
    with contextlib.ExitStack() as stack:

        def start(
            network=NINE,
            readouts=64,
            resign_threshold=-0.95,
            evaluator=None,
            hooks=(),
            search="graph",
            **config,
        ):
            (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
            source, sink = os.fdopen(their_in, "rb"), os.fdopen(their_out, "w")
            evaluator = evaluator or CpuEvaluator(model_file.untrained(network, 0))
            search = SearchConfig(readouts, search=search, resign_threshold=resign_threshold)
            connection = Connection(source, sink)
            engine = Engine(
                connection,
                evaluator,
                network,
                search,
                EngineConfig(**config),
                seed=1,
                **dict(hooks),
            )

            def serve():
                with sink:
                    engine.serve()

            thread = threading.Thread(target=serve)
            thread.start()
            replies = stack.enter_context(os.fdopen(our_in, "rb"))
            stack.callback(thread.join)
            return Controller(stack.enter_context(os.fdopen(our_out, "wb")), replies)

        yield start


@pytest.fixture
def gtp(start):
    return start()


@pytest.fixture(params=["graph", "puct"])
def either(start, request):
    """An engine with each search."""
    return start(search=request.param)


@pytest.fixture(scope="session")
def nine(tmp_path_factory):
    path = tmp_path_factory.mktemp("gtp") / "a model"
    model_file.save(model_file.untrained(NINE, 0), path)
    return path


@pytest.fixture
def process(nine, tmp_path):
    """Starts the real program by its full path, from another folder."""
    with contextlib.ExitStack() as stack:

        def start(*flags, stderr=subprocess.DEVNULL):
            command = [PROGRAM, "gtp", f"--load_file={nine}", *flags]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
            child = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **pipes))
            stack.callback(child.kill)
            controller = Controller(child.stdin, child.stdout)
            controller.process = child
            return controller

        yield start
