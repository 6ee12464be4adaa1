"""Runs self-play workers as processes on this machine."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from minigo.errors import MinigoError
from preprocessing import file_queue
from rl_loop.workers.producer import Output, ProducerConfig

_STOP_SECONDS = 5.0
_MAX_FRUITLESS_RESTARTS = 3


class _Worker:
    """One process of `rl_loop.workers.process`."""

    def __init__(self, config: ProducerConfig, lead: int | None, niceness: int) -> None:
        self.config = config
        self.name = file_queue.new_writer_name()
        self.output = Output()
        self.error: str | None = None
        self.taken = 0
        # The worker must import this very code, and nothing from the user's current folder.
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        environment = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OMP_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rl_loop.workers.process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
            process_group=0,  # Ctrl-C reaches only the parent, which stops workers in order.
        )
        orders = {"name": self.name, "lead": lead, "niceness": niceness}
        self.send(json.dumps({"config": dataclasses.asdict(config), **orders}))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def send(self, line: str) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # `check` will notice that it has ended.
            print(line, file=self.process.stdin, flush=True)

    def finish(self, seconds: float = 0.0) -> None:
        """Gives the process `seconds` to end, kills it if need be, and reads its last words."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        self.process.kill()
        self.process.wait()
        self._listener.join()
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for message in (json.loads(line) for line in lines if line.startswith("{")):
                if "error" in message:
                    self.error = message["error"]
                else:
                    self.output = Output(**message)


class LocalWorkers:
    """One worker for each config. Leaving the `with` block stops them all.

    With `lead`, a worker pauses once it has published that many shards that the trainer has not
    taken, which keeps games fresh when training is the slower side.
    """

    def __init__(
        self,
        configs: Sequence[ProducerConfig],
        warn: Callable[[str], None],
        lead: int | None = None,
        niceness: int = 0,
    ) -> None:
        self._warn = warn
        self._lead = lead
        self._niceness = niceness
        self._fruitless_restarts = [0] * len(configs)
        self._workers = [_Worker(config, lead, niceness) for config in configs]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def output(self) -> Output:
        """The sum over the current workers; its seconds are the slowest one's."""
        outputs = [worker.output for worker in self._workers]
        return Output(
            games=sum(output.games for output in outputs),
            positions=sum(output.positions for output in outputs),
            evaluations=sum(output.evaluations for output in outputs),
            seconds=max((output.seconds for output in outputs), default=0.0),
        )

    def acknowledge(self, cursor: Mapping[str, int]) -> None:
        """Tells each worker how many of its shards the trainer has taken."""
        for worker in self._workers:
            if self._lead and cursor.get(worker.name, 0) > worker.taken:
                worker.taken = cursor[worker.name]
                worker.send(str(worker.taken + self._lead))

    def check(self) -> bool:
        """Whether any worker is still playing. Replaces an endless one that has died."""
        playing = False
        for index, worker in enumerate(self._workers):
            status = worker.process.poll()
            if status is None:
                playing = True
                continue
            worker.finish()
            if worker.error:
                raise MinigoError(f"a self-play worker failed: {worker.error}")
            if worker.config.num_games is None:
                self._replace(index, status)
                playing = True
            elif worker.output.games < worker.config.num_games:
                raise MinigoError(f"a self-play worker ended early, with status {status}")
        return playing

    def stop(self) -> None:
        """Lets each worker publish its finished games and end."""
        deadline = time.monotonic() + _STOP_SECONDS
        for worker in self._workers:
            worker.send("stop")
        for worker in self._workers:
            worker.finish(max(0.0, deadline - time.monotonic()))

    def _replace(self, index: int, status: int) -> None:
        worker = self._workers[index]
        restarts = 0 if worker.output.games else self._fruitless_restarts[index] + 1
        if restarts > _MAX_FRUITLESS_RESTARTS:
            raise MinigoError(f"self-play workers keep ending with status {status}, without a game")
        self._warn(f"a self-play worker ended with status {status}; starting another")
        self._fruitless_restarts[index] = restarts
        self._workers[index] = _Worker(worker.config, self._lead, self._niceness)
