"""A Ray cluster on the hosts of a `Network`, started by `ray start` as a user's would be."""

import contextlib
import os
import secrets
import subprocess
import sys

from tests.cluster.network import Network
from tests.helpers import MINIGO, ROOT, wait_until

PORT = 6379
_STARTED = "Ray runtime started"

# With several nodes switched off, Ray never looks for its address by a public DNS server's. Only
# `ray start` itself needs them on, and it is told the address.
_RAY_START = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main

address = sys.argv.pop()
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda *_: address
main()
"""


class Job:
    """A program on a host. Its output and errors go to files, so it never waits for a reader."""

    def __init__(self, host, command, environment, logs):
        self._host, self._logs = host, logs
        with open(f"{logs}.out", "w") as out, open(f"{logs}.err", "w") as err:
            self.process = subprocess.Popen(
                [*host.enter, *map(str, command)],
                env={name: value for name, value in environment.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def out(self):
        return self._logs.with_suffix(".out").read_text()

    @property
    def err(self):
        return self._logs.with_suffix(".err").read_text()

    def send_signal(self, number):
        """To the program, which is the child of `nsenter`."""
        (program,) = (each for each in self._host.processes() if each.ppid() == self.process.pid)
        program.send_signal(number)

    def wait_until(self, condition, seconds=180):
        """It must keep running meanwhile."""
        wait_until(lambda: condition() or self.process.poll() is not None, seconds)
        assert self.process.poll() is None, self.err


class RayHosts:
    """A head, which has no CPUs for workers and alone can see `runs`, and nodes with one each."""

    def __init__(self, network, folder, settings):
        self.network, self.runs, self._folder = network, folder / "runs", folder
        self.runs.mkdir()
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # Or Ray asks for cloud metadata.
        self._jobs = []
        self._environment = os.environ | settings
        self._environment |= {
            "HOME": str(folder),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
            "PYTHONPATH": str(ROOT),
            "RAY_TMPDIR": "/run",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        self.head = network.boot("head")
        self.address = f"{self.head.address}:{PORT}"
        flags = ("--head", f"--port={PORT}", "--num-cpus=0", "--include-dashboard=false")
        self.await_start(self._ray_start(self.head, flags, {}))

    def boot(self, name):
        return self.network.boot(name, hidden=self.runs)

    def join(self, host, **environment):
        return self._ray_start(host, (f"--address={self.address}", "--num-cpus=1"), environment)

    def await_start(self, *jobs):
        for job in jobs:
            job.wait_until(lambda job=job: _STARTED in job.out)

    def minigo(self, *arguments, **environment):
        command = [*MINIGO, *arguments, f"--ray_address={self.address}"]
        return self.start(self.head, command, environment)

    def start(self, host, command, environment):
        logs = self._folder / f"{len(self._jobs)}-{host.name}"
        self._jobs.append(Job(host, command, self._environment | environment, logs))
        return self._jobs[-1]

    def _ray_start(self, host, flags, environment):
        command = [sys.executable, "-u", "-c", _RAY_START, "start", "--block", *flags]
        command += [f"--object-store-memory={80 << 20}", host.address]
        return self.start(host, command, environment)

    def reap(self):
        for job in self._jobs:
            job.process.wait(60)


@contextlib.contextmanager
def ray_hosts(folder, **settings):
    """`settings` go into the environment of every host. Logs are kept in `folder`."""
    with contextlib.closing(Network()) as network:
        cluster = RayHosts(network, folder, settings)
        yield cluster
    cluster.reap()
