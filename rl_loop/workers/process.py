"""The program of a local worker process.

On stdin come its orders as one line of JSON, then lines with the number of shards that it may have
published, a match as JSON, or `stop`. On stdout go lines of JSON: its output so far, a match's
result, or why it ended. Stdin closes however the parent dies, and the worker then ends at once.
"""

import contextlib
import dataclasses
import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from minigo import errors, files
from minigo.model_file import Model
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers import producer
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.match_play import MatchSupervisor
from rl_loop.workers.producer import Output
from rl_loop.workers.weights import Weights

_sending = threading.Lock()


class _Parent(MatchSupervisor):
    """The `Supervisor` of a local worker: the process at the other end of its pipes."""

    def __init__(self, config: ProducerConfig, allowance: int | None) -> None:
        super().__init__(config, allowance)
        self._weights = Weights(Path(config.load_file))
        # Schedulers signal every process of a job.
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        threading.Thread(target=self._listen, daemon=True).start()

    def latest_model(self) -> Model:
        return self._weights.latest()

    def publish(self, path: Path, data: bytes) -> None:
        files.publish(path, data)

    def report(self, output: Output) -> None:
        _send({"output": dataclasses.asdict(output)})

    def _stop(self, *_: Any) -> None:
        self.stopping = True

    def _listen(self) -> None:
        for line in sys.stdin:
            if line.strip() == "stop":
                self._stop()
            elif line.startswith("{"):
                threading.Thread(target=self._play, args=[json.loads(line)], daemon=True).start()
            else:
                self.allowance = int(line)
        os._exit(1)

    def _play(self, pairing: dict[str, Any]) -> None:
        """After a failure the loop plays the match itself, and then meets the cause."""
        played = None
        with contextlib.suppress(Exception):
            played = self.play_match(Pairing.from_json(pairing))
        _send({"played": played})


def _send(message: dict[str, Any]) -> None:
    try:
        with _sending:
            print(json.dumps(message), flush=True)
    except BrokenPipeError:
        os._exit(1)


def main() -> None:
    orders = json.loads(sys.stdin.readline() or sys.exit(1))
    config = ProducerConfig.from_json(orders["config"])
    parent = _Parent(config, orders["allowance"])
    # Only now that the parent is watched: on a busy machine a low-priority start takes so long
    # that the worker would outlive a killed parent.
    os.nice(orders["niceness"])
    try:
        with files.staying_in(Path(config.run_dir)) if config.run_dir else contextlib.nullcontext():
            failure = producer.run(config, orders["name"], parent)
    except OSError as error:  # The run has gone already.
        failure = {"error": errors.describe(error)}
    _send(failure)
    os._exit(bool(failure))  # A normal exit would wait for the thread that holds stdin.


if __name__ == "__main__":
    main()
