"""Hosts on a private network, made of Linux namespaces. It needs root.

The switch has network, mount and process namespaces of its own, and all else is made inside those.
So no name can clash, nothing changes outside, and no route leads out. Every process in there ends
with the switch's first, which lasts only as long as this process holds its pipe open.
"""

import contextlib
import os
import shlex
import shutil
import subprocess

import psutil

from tests.helpers import require

_SUBNET = "192.0.2"  # reserved for examples
_APART = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
_PROGRAMS = ("ip", "unshare", "nsenter", "vde_switch", "wirefilter")


class _Box:
    """A set of namespaces, held by a shell that has run `setup` and then waits on its pipe."""

    def __init__(self, command, setup):
        script = f"set -e; mount -t tmpfs tmpfs /run; ip link set lo up; {setup}; echo; read"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._holder = subprocess.Popen([*command, "bash", "-c", script], **pipes)
        assert self._holder.stdout.readline() == b"\n", self._holder.communicate()[1].decode()
        self._first = psutil.Process(self._holder.pid)
        while children := self._first.children():
            (self._first,) = children
        self.enter = [
            "nsenter",
            f"--target={self._first.pid}",
            "--net",
            "--mount",
            "--pid",
            "--uts",
        ]

    def shell(self, script):
        command = [*self.enter, "bash", "-ec", script]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def processes(self):
        """All that runs in here, by its ids outside."""
        own, found = os.readlink(f"/proc/{self._first.pid}/ns/pid"), []
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{process.pid}/ns/pid") == own:
                    found.append(process)
        return found

    def close(self):
        """The kernel then kills all its other processes at once, as a power cut would."""
        if self._holder.returncode is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._first.kill()
            self._holder.communicate()


class Host(_Box):
    """A machine with its own name, address, processes and /run, and without the `hidden` folder."""

    def __init__(self, switch, name, address, hidden):
        self.name, self.address = name, address
        setup = [
            "mount -t tmpfs tmpfs /dev/shm",
            # After a cut of a minute, TCP would wait most of another. Linux has this from 6.15.
            "echo 5000 > /proc/sys/net/ipv4/tcp_rto_max_ms || true",
            f"echo {name} > /proc/sys/kernel/hostname",
            f"printf '127.0.0.1 localhost\\n{address} {name}\\n' > /run/hosts",
            "echo 'hosts: files' > /run/nsswitch.conf",  # No name server is asked.
            "mount --bind /run/hosts /etc/hosts",
            "mount --bind /run/nsswitch.conf /etc/nsswitch.conf",
            *([f"mount -t tmpfs -o ro tmpfs {shlex.quote(str(hidden))}"] if hidden else []),
        ]
        command = [*switch.enter, "ip", "netns", "exec", name, *_APART, "--uts"]
        super().__init__(command, "; ".join(setup))


class Network:
    """A bridge, and the hosts whose links end at it."""

    def __init__(self):
        require(os.geteuid() == 0, "Root's right to make namespaces")
        for program in _PROGRAMS:
            require(shutil.which(program), program)
        bridge = "ip link add name bridge0 type bridge; ip link set bridge0 up"
        self._switch = _Box([*_APART, "--net", "--uts"], bridge)
        self._addresses = {}
        self._hosts = []

    def boot(self, name, hidden=None):
        """A name that was booted before keeps its address and its link."""
        if name not in self._addresses:
            address = self._addresses[name] = f"{_SUBNET}.{len(self._addresses) + 1}"
            self._switch.shell(f"""
                ip netns add {name}
                ip link add name to-{name} type veth peer name eth0 netns {name}
                ip link set to-{name} master bridge0 up
                ip -n {name} address add {address}/24 dev eth0
                ip -n {name} link set eth0 up
            """)
        self._hosts.append(Host(self._switch, name, self._addresses[name], hidden))
        return self._hosts[-1]

    def cut(self, host):
        """Its packets vanish both ways, and nobody is told. It must not be a delayed link."""
        self._switch.shell(f"ip link set to-{host.name} nomaster")

    def mend(self, host):
        self._switch.shell(f"ip link set to-{host.name} master bridge0")

    def delay(self, host, milliseconds):
        """Leads its link through `wirefilter`, both ways. Not every kernel has `tc netem`."""
        near, far, hub = f"near-{host.name}", f"far-{host.name}", f"/run/hub-{host.name}"
        self._switch.shell(f"""
            ip tuntap add {near} mode tap
            ip tuntap add {far} mode tap
            ip link add name at-{host.name} up type bridge
            ip link set {near} master at-{host.name} up
            ip link set {far} master bridge0 up
            exec >/run/{host.name}.log 2>&1
            vde_switch --daemon --hub --tap {near} --sock {hub}
            setsid -f sh -c 'sleep infinity | wirefilter -v {hub}:tap://{far} -d {milliseconds}'
            ip link set to-{host.name} master at-{host.name}
        """)

    def close(self):
        for box in [*self._hosts, self._switch]:
            box.close()
