"""Kills a tiny run and its rollbacks at random moments, and checks that nothing is ever lost.

    python -m tests.kill_soak KILLS [SEED]

The seed decides what is started and when it is killed. `test_loop_interruptions.py` runs a few.
"""

import collections
import contextlib
import dataclasses
import hashlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from dual_net import checkpoint
from minigo import model_file
from preprocessing import shards
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import MINIGO, ROOT, is_gone, run_json, wait_until

KEEP_MB = 0.06
STAGES = (100, 220, 340)  # games
FLAGS = (
    *("--preset=tiny", "--workers=1", "--games_per_generation=24", "--games_per_shard=4"),
    *("--num_evaluation_games=2", "--window_scale=300", "--sgf_every=8", "--keep_sgf_files=0"),
    f"--keep_data_mb={KEEP_MB}",
    "--grow={}:1x24:8,{}:2x24:8,{}:2x32:8".format(*STAGES),
)
MOMENTS = ("start", "stage change", "pruning", "rollback", "generation", "rollback")


@dataclasses.dataclass
class Shard:
    size: int
    games: int
    counted_by: int | None = None  # a generation
    is_pruned: bool = False


def is_taken(name, state):
    """By the loop whose state this is."""
    _, queue, _, file = name.parts
    _, writer, sequence = file.partition(".")[0].split("-")
    return int(sequence) <= state[queue]["cursor"].get(writer, 0)


class Ledger:
    """Everything that the run has ever published, as seen from outside."""

    def __init__(self, run):
        self.run = run
        self.files = set()  # (name in the run, checksum)
        self.lines = set()
        self.shards = {}  # by name; only those that no rollback has taken out of the run
        self.rollbacks = 0
        self.pruned = 0
        self._seen = set()
        self._checksums = {}

    def _published(self, root):
        patterns = ("models/[!.]*", "data/*/*/[!.]*", "sgf/*/[!.]*")
        for path in (path for pattern in patterns for path in root.glob(pattern)):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                version = (path, status.st_ino, status.st_mtime_ns)
                if version not in self._checksums:
                    self._checksums[version] = hashlib.sha256(path.read_bytes()).digest()
                yield path.relative_to(root), self._checksums[version]

    def look(self):
        """Must be called often enough to see each shard before it is pruned."""
        run = self.run
        if run.rollback_intent.exists():
            return
        self._follow_rollbacks()
        present = set(self._published(run.root))
        for name, _ in present - self.files:
            if name.suffix == ".zz":
                games = len(shards.read(run.root / name).games)
                self.shards[name] = Shard((run.root / name).stat().st_size, games)
        self.files |= present
        if run.metrics.exists():
            self.lines.update(run.metrics.read_text().splitlines())
        for path in sorted(run.snapshot(0).parent.glob("[!.]*")):
            with contextlib.suppress(FileNotFoundError):
                self._follow_generation(path)

    def _follow_generation(self, path):
        version = (path, path.stat().st_mtime_ns)
        if version not in self._seen:
            self._seen.add(version)
            state = json.loads(path.read_text())["state"]
            for name, shard in self.shards.items():
                is_gone = not (self.run.root / name).exists()
                if shard.counted_by is None and (is_gone or is_taken(name, state)):
                    shard.counted_by = state["generation"]

    def _follow_rollbacks(self):
        text = self.run.events.read_text() if self.run.events.exists() else ""
        done = [x for x in map(json.loads, text.splitlines()) if x["event"] == "rollback"]
        for event in done[self.rollbacks :]:
            self.shards = {
                name: shard
                for name, shard in self.shards.items()
                if (shard.counted_by or sys.maxsize) <= event["generation"]
            }
        self.rollbacks = len(done)

    def has_lost_a_shard(self):
        kept = (name for name, shard in self.shards.items() if not shard.is_pruned)
        return not all((self.run.root / name).exists() for name in kept)

    def check(self):
        """With nothing running."""
        self.look()
        run = self.run
        folders = [run.root, *run.set_aside.glob("*")]
        for name, checksum in self.files - {x for f in folders for x in self._published(f)}:
            self._require_pruned(name)
            self.files.remove((name, checksum))
        texts = (path.read_text() for f in folders if (path := f / "metrics.jsonl").exists())
        assert self.lines <= {line for text in texts for line in text.splitlines()}
        assert not (run.set_aside / "damaged").exists()
        for path in model_file.numbered_models(run.models).values():
            model_file.load(path)
        stored = checkpoint.load(run.work_dir, warn=fail)
        if stored and not run.rollback_intent.exists():
            self._require_each_game_counted_once(stored.notes["loop"])
            numbers = [line["generation"] for line in run.read_metrics(warn=fail)]
            assert numbers == list(range(1, len(numbers) + 1))
            # The lines that were waiting for their ratings are in the checkpoint or in snapshots.
            newest = stored.notes["loop"]["generation"]
            assert newest >= len(numbers)
            assert all(run.snapshot(x).exists() for x in range(len(numbers) + 1, newest))

    def _require_pruned(self, name):
        """Only a shard may go, and only if newer ones fill the limit on their own."""
        assert name in self.shards, f"{name} is lost"
        queue = name.parts[1]
        newer = (s.size for n, s in self.shards.items() if n.parts[1] == queue and n >= name)
        limit = KEEP_MB * 2**20 * (0.1 if queue == "holdout" else 1)
        assert sum(newer) > limit, f"{name} is lost"
        self.shards[name].is_pruned = True
        self.pruned += 1

    def _require_each_game_counted_once(self, state):
        taken = (s for name, s in self.shards.items() if s.is_pruned or is_taken(name, state))
        counted = state["selfplay"]["games"] + state["holdout"]["games"]
        assert counted == sum(shard.games for shard in taken)


def fail(message):
    raise AssertionError(message)


class Soak:
    def __init__(self, folder, seed):
        self.run = RunDirectory(folder / "run")
        self.ledger = Ledger(self.run)
        self.rng = random.Random(seed)
        self.kills = collections.Counter()
        self._errors = folder / "errors"

    def games(self):
        history = self.run.read_metrics(warn=fail)
        return history[-1]["games"] if history else 0

    def strike(self, moment):
        """Starts a command, and kills it at about that moment."""
        run, rng = self.run, self.rng
        newest, stage = run.newest_generation() or 0, [x for x in STAGES if x > self.games()]
        is_going_back = run.rollback_intent.exists()
        if moment == "stage change" and (is_going_back or not stage):
            moment = "rollback"
        if moment == "rollback" and newest:
            target = f"--generation={rng.randrange(min(newest, 16))}"
            if is_going_back:
                intent = json.loads(run.rollback_intent.read_text())
                target = f"--generation={intent['target']['state']['generation']}"
            begun = run.rollback_intent.exists
            delay = rng.uniform(0, 0.5 if is_going_back else 0.02)
            if self._kill(["rollback", target], begun, delay):
                self.kills["rollback, half done" if begun() else "rollback, just done"] += 1
        elif moment == "start":
            self.kills[moment] += self._kill(["loop", *FLAGS], lambda: True, rng.uniform(0, 5))
        elif moment == "stage change":
            is_due = lambda: self.games() >= stage[0]  # noqa: E731
            self.kills[moment] += self._kill(["loop", *FLAGS], is_due, rng.uniform(0, 0.3))
        elif moment == "pruning":
            is_due = lambda: not run.rollback_intent.exists() and self.ledger.has_lost_a_shard()  # noqa: E731
            self.kills[moment] += self._kill(["loop", *FLAGS], is_due, 0)
        else:
            path, started = checkpoint.path_in(run.work_dir), time.time() + 2
            is_due = lambda: path.exists() and path.stat().st_mtime > started  # noqa: E731
            self.kills["generation"] += self._kill(
                ["loop", *FLAGS], is_due, rng.uniform(0, 0.3) ** 2
            )
        self.ledger.check()

    def _kill(self, arguments, is_due, delay):
        """Whether the command was still there to be killed."""
        command = [*MINIGO, *arguments, f"--base_dir={self.run.root}"]
        with_workers, is_loop = self.rng.random() < 0.5, arguments[0] == "loop"
        with (
            open(self._errors, "w") as errors,
            subprocess.Popen(
                command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=errors
            ) as process,
        ):
            try:
                self._watch(process, is_due, looks=is_loop)
                end = time.monotonic() + delay
                self._watch(process, lambda: time.monotonic() >= end, looks=is_loop and delay > 0.1)
                workers = psutil.Process(process.pid).children() if process.poll() is None else []
            finally:
                process.kill()
        for worker in workers if with_workers else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
        wait_until(lambda: all(map(is_gone, workers)))
        assert (process.returncode in (0, -9), self._errors.read_text()) == (True, "")
        return process.returncode == -9

    def _watch(self, process, is_over, looks):
        deadline = time.monotonic() + 300
        while process.poll() is None:
            if looks:
                self.ledger.look()
            if is_over():
                return
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01 if looks else 0.001)

    def end(self):
        """The run must still go on, and then its total must be that of all its files."""
        base_dir = f"--base_dir={self.run.root}"
        last = (self.run.newest_generation() or 0) + 2
        arguments = ["loop", *FLAGS, f"--iterations={last}"]
        assert not self._kill(arguments, lambda: False, 0)
        self.ledger.check()
        status = run_json("status", base_dir)
        assert (status["state"], status["generation"]) == ("finished", last)
        assert len(self.run.read_metrics(warn=fail)) == last
        assert status["games"] == sum(shard.games for shard in self.ledger.shards.values())


def soak(folder, kills, seed):
    """Goes through the moments in order at first, so that a short soak has each of them."""
    run = Soak(folder, seed)
    moments = list(MOMENTS)
    while run.kills.total() < kills:
        run.strike(moments.pop(0) if moments else run.rng.choice(MOMENTS))
    run.end()
    return run


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        done = soak(Path(name), int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
    print(f"Nothing was lost in {done.kills.total()} kills: {dict(done.kills)}.")
    print(
        f"{done.ledger.rollbacks} rollbacks were completed, and {done.ledger.pruned} shards pruned."
    )
