"""Talks to a Go engine in another process, and notices when it hangs, dies or babbles."""

import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence

from minigo.errors import InputError

MAX_REPLY_BYTES = 1 << 16
_QUIT_SECONDS = 1.0


class EngineError(InputError):
    """An engine broke the protocol or the rules. No result can be drawn from its game."""


class GtpClient:
    """A GTP engine in another process.

    Starts `command`, without a shell. `close` ends it and all that it started.
    """

    def __init__(self, command: Sequence[str], name: str, timeout: float) -> None:
        self.name = name
        self._timeout = timeout
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (open until `close`)
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                process_group=0,
            )
        except OSError as error:
            self._stderr.close()
            raise EngineError(f"cannot start {name}: {error.strerror}") from None
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=1024)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, command: str) -> str:
        """Returns the text of a successful reply. Anything else raises EngineError."""
        self._write(command)
        deadline = time.monotonic() + self._timeout
        reply = ""
        while (line := self._next_line(command, deadline)) or not reply:
            reply += f"\n{line}" if reply else line
            if len(reply) > MAX_REPLY_BYTES or reply[:1] not in ("", "=", "?"):
                raise EngineError(f"{self.name} answered `{command}` with {reply[:60]!r}, not GTP")
        if reply.startswith("?"):
            raise EngineError(f"{self.name} refused `{command}`: {reply[1:80].strip()!r}")
        return reply[1:].strip()

    def close(self) -> None:
        """Safe to call while another thread waits in `send`, which then raises."""
        self._write("quit")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_QUIT_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._stderr.close()

    def _write(self, command: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # Its end shows when we read.
            self._process.stdin.write(f"{command}\n".encode())
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stdout:
            while line := stdout.readline(MAX_REPLY_BYTES):
                self._lines.put(line)
        self._lines.put(b"")

    def _next_line(self, command: str, deadline: float) -> str:
        line = None
        if (seconds := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                line = self._lines.get(timeout=seconds)
        if line is None:
            raise EngineError(
                f"{self.name} did not answer `{command}` in {self._timeout:g} s; "
                "raise --gtp_timeout if it is merely slow"
            )
        if not line:
            raise EngineError(f"{self.name} exited before it answered `{command}`{self._why()}")
        return line.decode(errors="replace").strip()

    def _why(self) -> str:
        """The engine's last words, if it had any."""
        if self._stderr.closed:
            return ""
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 200))
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        return f": {lines[-1]!r}" if lines else ""
