"""Servers that tests start on loopback."""

import concurrent.futures
import contextlib
import shutil
import socket
import subprocess
import threading

from tests.helpers import require

_EMULATOR_FOLDER = "/usr/lib/google-cloud-sdk/platform/bigtable-emulator"


@contextlib.contextmanager
def bigtable_emulator():
    """Yields the address of Google's emulator."""
    program = shutil.which("cbtemulator") or shutil.which("cbtemulator", path=_EMULATOR_FOLDER)
    command = [require(program, "cbtemulator"), "-host", "127.0.0.1", "-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


class Proxy:
    """Passes connections on to a server, except while it is cut."""

    def __init__(self, address):
        host, port = address.split(":")
        self._target, self._open, self._is_cut = (host, int(port)), [], False
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        while self._open:
            with contextlib.suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._server.accept()
                far = socket.create_connection(self._target)
                self._open += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError), source:
            while (data := source.recv(1 << 16)) and not self._is_cut:
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


class BigtableRelay:
    """A gRPC server that passes calls on to the emulator, and lets a test watch and disturb them.

    `calls` holds each call's method, metadata and serialised request. `before(method)` runs first
    in each call. `rows(request, responses, context)` gives the responses of each read of moves.
    """

    def __init__(self, address):
        import grpc

        self.calls = []
        self.before = lambda method: None
        self.rows = lambda request, responses, context: responses
        self._far = grpc.insecure_channel(address, options=[("SingleThreadedUnaryStream", 1)])
        self._server = grpc.server(concurrent.futures.ThreadPoolExecutor(32), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self):
        self._server.stop(grace=None).wait()
        self._far.close()

    def service(self, details):
        """On the wire a single response is a stream of one, so one handler serves all methods."""
        import grpc
        from google.cloud.bigtable_v2 import ReadRowsRequest, ReadRowsResponse

        def handle(request, context):
            method = details.method.rpartition("/")[2]
            self.calls.append((method, dict(details.invocation_metadata), request))
            self.before(method)
            try:
                responses = list(self._far.unary_stream(details.method)(request))
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if method == "ReadRows" and b"g_0" in request:
                parsed = map(ReadRowsResponse.pb().FromString, responses)
                changed = self.rows(ReadRowsRequest.pb().FromString(request), parsed, context)
                responses = (response.SerializeToString() for response in changed)
            yield from responses

        return grpc.unary_stream_rpc_method_handler(handle)
