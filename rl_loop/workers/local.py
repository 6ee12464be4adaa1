"""Runs self-play workers as processes on this machine."""

import contextlib
import dataclasses
import json
import subprocess
import threading
from concurrent.futures import Future

from minigo import own_code
from minigo.errors import MinigoError
from minigo.match.score import Score
from preprocessing import file_queue
from rl_loop.evaluation import evaluators
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.match_play import Played
from rl_loop.workers.pool import Pool
from rl_loop.workers.producer import Output


class _Process:
    """A `Worker` that is one process of `rl_loop.workers.process`."""

    lost_its_node = False

    def __init__(self, config: ProducerConfig, allowance: int | None, niceness: int) -> None:
        self.config = config
        self.output = Output()
        self.error: str | None = None
        self._crash: str | None = None
        self._allowance = allowance
        self._match: Future[Played] | None = None
        self._is_heard = True  # until its output closes
        self._sending = threading.RLock()
        self._process = subprocess.Popen(
            own_code.command("rl_loop.workers.process"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=own_code.environment() | {"OMP_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C reaches only the parent, which stops workers in order.
        )
        orders = {
            "name": file_queue.new_writer_name(),
            "allowance": allowance,
            "niceness": niceness,
        }
        self._send(json.dumps({"config": dataclasses.asdict(config), **orders}))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def ending(self) -> str | None:
        if self._process.poll() is None:
            return None
        self.finish()
        status = self._process.returncode
        return self._crash or (f"signal {-status}" if status < 0 else f"status {status}")

    def allow(self, shards: int) -> None:
        if shards != self._allowance:
            self._allowance = shards
            self._send(str(shards))

    def ask_to_stop(self) -> None:
        self._send("stop")

    def finish(self, seconds: float = 0.0) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        self._process.wait()
        self._listener.join()
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def start_match(self, pairing: Pairing) -> Future[Played] | None:
        with self._sending:
            if self._match or not (pairing.files and self._is_heard):
                return None
            self._match = Future()
            self._send(json.dumps(pairing.as_json()))
            return self._match

    def _send(self, line: str) -> None:
        assert self._process.stdin
        # If it has ended, `ending` will notice.
        with self._sending, contextlib.suppress(OSError, ValueError):
            print(line, file=self._process.stdin, flush=True)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for message in (json.loads(line) for line in lines if line.startswith("{")):
                self.error = message.get("error", self.error)
                self._crash = message.get("crash", self._crash)
                if "output" in message:
                    self.output = Output(**message["output"])
                if "played" in message:
                    self._end_match(message["played"])
        self._is_heard = False
        self._end_match(None)

    def _end_match(self, played: tuple[list[int], float] | None) -> None:
        with self._sending:
            match, self._match = self._match, None
        if match and played:
            match.set_result(Played(Score(*played[0]), played[1]))
        elif match:
            match.set_exception(MinigoError("the worker did not finish its match"))


class LocalWorkers(Pool):
    """A `Pool` of processes on this machine."""

    def __str__(self) -> str:
        gpus = {str(w.config.gpu): w.config.gpu for w in self.workers if w.config.gpu}
        if not self.workers:
            return "0"
        first = self.workers[0].config
        place = evaluators.describe(list(gpus.values()), first.precision, first.has_custom_trunk)
        return f"{len(self.workers)}, on {place}"

    def _start(self, config: ProducerConfig) -> _Process:
        return _Process(config, self._pace.allowance(self._count), self._pace.niceness)
