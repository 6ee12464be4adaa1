"""A loop whose workers are on other hosts, through a cut link, delay, a dead node and a kill."""

import collections
import contextlib
import importlib.util
import json
import signal
import threading
import time
import zlib

import psutil

from preprocessing import shards
from rl_loop.run.run_directory import RunDirectory
from tests.cluster.ray_hosts import PORT, ray_hosts
from tests.helpers import is_gone, require, wait_until

CUT_SECONDS = 60
DELAY_MILLISECONDS = 20  # each way
# As in docs/ray.md. With Ray's defaults a cut of a minute ends the node.
PATIENT = {"RAY_health_check_timeout_ms": "120000", "RAY_gcs_rpc_server_reconnect_timeout_s": "600"}
# The trainer sets the pace, on one core, and nothing is pruned.
FLAGS = ("--preset=tiny", "--sample_reuse=6", "--train_threads=1", "--keep_data_mb=1000")


class Ledger:
    """Notes every shard that is ever seen in a run, with a checksum."""

    def __init__(self, run):
        self.run, self.seen = run, {}

    def paths(self):
        return [*self.run.selfplay.rglob("*.zz"), *self.run.holdout.rglob("*.zz")]

    def counts(self):
        """The training shards of each writer."""
        training = (path for path in list(self.seen) if self.run.selfplay in path.parents)
        return collections.Counter(path.name.split("-")[1] for path in training)

    def active_since(self, counts):
        return set(self.counts() - counts)

    @contextlib.contextmanager
    def watching(self):
        def watch():
            while not is_over.wait(0.2):
                for path in set(self.paths()) - self.seen.keys():
                    self.seen[path] = zlib.crc32(path.read_bytes())

        is_over, thread = threading.Event(), threading.Thread(target=watch)
        thread.start()
        try:
            yield self
        finally:
            is_over.set()
            thread.join()


def actors_on(*hosts):
    found = []
    for process in (process for host in hosts for process in host.processes()):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "".join(process.cmdline()).startswith("ray::GuardedActor"):
                found.append(process)
    return found


def require_apart(cluster, run, nodes):
    """The hosts are as far apart as this test says."""
    assert cluster.head.shell(f"ls {run.root}")
    for node in nodes:
        assert not node.shell(f"ls -A {cluster.runs}")
        assert [line.split()[0] for line in node.shell("ip route").splitlines()] == ["192.0.2.0/24"]
    connect = f"TIMEFORMAT=%R; (time : < /dev/tcp/{cluster.head.address}/{PORT}) 2>&1"
    assert float(nodes[-1].shell(connect)) >= 1.5 * DELAY_MILLISECONDS / 1000


def test_no_stored_game_is_lost_or_doubled_across_hosts(tmp_path):
    require(importlib.util.find_spec("ray"), "Ray")
    run = RunDirectory(tmp_path / "runs" / "run")
    command = ("loop", f"--base_dir={run.root}", *FLAGS, "--minutes=60", "--json")

    def rated_generations():
        time.sleep(0.5)
        return sum(bool(line["matches"]) for line in run.read_metrics())

    with ray_hosts(tmp_path, **PATIENT) as cluster, Ledger(run).watching() as ledger:
        network, near, far = cluster.network, cluster.boot("near"), cluster.boot("far")
        network.delay(far, DELAY_MILLISECONDS)
        cluster.await_start(cluster.join(near), cluster.join(far))
        loop = cluster.minigo(*command)
        loop.wait_until(lambda: rated_generations() and len(ledger.counts()) == 2)
        require_apart(cluster, run, [near, far])
        first_writers = set(ledger.counts())

        # One node is cut off, and the other dies and comes back. Training and matches go on.
        network.cut(near)
        mend_at = time.monotonic() + CUT_SECONDS
        far.close()
        loop.wait_until(lambda: "starting another" in loop.err)
        far, rated = cluster.boot("far"), rated_generations()
        cluster.join(far)
        loop.wait_until(lambda: rated_generations() > rated and len(ledger.counts()) == 3)
        loop.wait_until(lambda: time.monotonic() > mend_at)

        # The actor that was cut off carries on where it was.
        counts = ledger.counts()
        network.mend(near)
        loop.wait_until(lambda: ledger.active_since(counts) & first_writers)
        assert loop.err.count("starting another") == 1, loop.err
        assert "will be retried" not in loop.out

        # A killed loop's actors go, and its successor uses both nodes.
        actors = actors_on(near, far)
        assert len(actors) == 2
        loop.send_signal(signal.SIGKILL)
        loop.process.wait(60)
        loop = cluster.minigo(*command)
        wait_until(lambda: all(map(is_gone, actors)))
        loop.wait_until(lambda: len(ledger.counts()) == 5)
        rated = rated_generations()
        loop.wait_until(lambda: rated_generations() > rated)

        # A stop does not wait for a node that is cut off.
        network.cut(near)
        loop.send_signal(signal.SIGTERM)
        assert loop.process.wait(60) == 0, loop.err
        wait_until(lambda: not actors_on(far))

    paths = ledger.paths()
    assert ledger.seen.items() <= {path: zlib.crc32(path.read_bytes()) for path in paths}.items()
    numbers = collections.defaultdict(list)  # of each writer's shards, in each queue
    for path in paths:
        _, writer, number = path.name.partition(".")[0].split("-")
        numbers[path.parents[1], writer].append(int(number))
    assert all(sorted(found) == list(range(1, len(found) + 1)) for found in numbers.values())
    ids = [game.game_id for path in paths for game in shards.read(path).games]
    assert json.loads(loop.out.splitlines()[-1])["games"] == len(ids) == len(set(ids))
