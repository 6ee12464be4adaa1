"""The gRPC channel to Bigtable or its emulator, and the few calls that are made over it.

Google's generated client signs in and picks the endpoint. Its `BigtableDataClient` is not used:
that one sends metrics to Cloud Monitoring, pings from a thread that can outlive Ctrl-C, and takes
several times as long for each row.
"""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, Iterable, Iterator

import grpc
from google.api_core import exceptions
from google.api_core.gapic_v1 import routing_header
from google.auth import exceptions as auth_exceptions
from google.cloud import bigtable_v2
from google.cloud.bigtable_v2.services.bigtable.transports import BigtableGrpcTransport

from minigo.errors import InputError
from preprocessing.bigtable.patience import MAX_PAUSE_SECONDS, one_line

# What gRPC receives of a stream that nobody reads yet: about 32 games at 9x9.
_LOOKAHEAD_BYTES = 8 << 20
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", int(1000 * MAX_PAUSE_SECONDS)),
    # Otherwise each message passes through a second Python thread, which triples its cost.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.http2.lookahead_bytes", _LOOKAHEAD_BYTES),
    ("grpc.http2.bdp_probe", 0),  # It would replace that size by its own estimate.
    ("grpc.enable_retries", 0),
]
_STREAMED = ("ReadRows", "MutateRows")


def _emulator() -> str | None:
    return os.environ.get("BIGTABLE_EMULATOR_HOST")


def _open_channel() -> Any:
    if (host := _emulator()) is not None:
        return grpc.insecure_channel(host, options=_CHANNEL_OPTIONS)

    def create(host: str, **arguments: Any) -> Any:
        arguments["options"] = _CHANNEL_OPTIONS
        return BigtableGrpcTransport.create_channel(host, **arguments)

    transport = functools.partial(BigtableGrpcTransport, channel=create)
    try:
        return bigtable_v2.BigtableClient(transport=transport).transport.grpc_channel
    except auth_exceptions.GoogleAuthError as error:
        raise InputError(f"cannot sign in to Bigtable: {one_line(error)}") from None


def admin_client() -> Any:
    """For creating and deleting tables. Left alone, it would ignore the emulator."""
    from google.cloud import bigtable_admin_v2 as admin  # It is large, and seldom needed.
    from google.cloud.bigtable_admin_v2.services.bigtable_table_admin import transports

    host, transport = _emulator(), None
    if host is not None:
        transport = transports.BigtableTableAdminGrpcTransport(channel=grpc.insecure_channel(host))
    return admin.BigtableTableAdminClient(transport=transport)


@contextlib.contextmanager
def google_errors() -> Iterator[None]:
    """Turns gRPC's one error into Google's class for its status."""
    try:
        yield
    except grpc.RpcError as error:
        raise exceptions.from_grpc_status(error.code(), error.details()) from None


def joined(method: str, messages: Iterable[bytes]) -> Any:
    """A method's responses as one plain protobuf message, whose lists hold all their items.

    The emulator sends a message for each row, and parsing them one by one takes twice as long.
    """
    return getattr(bigtable_v2, f"{method}Response").pb().FromString(b"".join(messages))


class Connection:
    """A channel for calls about the table at `path`. Any thread may use it, and close it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._routing = [
            routing_header.to_grpc_metadata({"table_name": path, "app_profile_id": ""})
        ]
        self._channel = _open_channel()
        self.is_closed = False

    def close(self) -> None:
        """Cancels the calls that are under way."""
        self.is_closed = True
        self._channel.close()

    def call(self, method: str, seconds: float, **fields: Any) -> Any:
        """Calls a method of the data API once, with a request that has `fields`.

        The answer is serialised, for `joined`. If it is a stream of messages, that is returned at
        once, and fills while the caller does other things.
        """
        request = getattr(bigtable_v2, f"{method}Request").pb()
        message = request(table_name=self._path, **fields).SerializeToString()
        bind = self._channel.unary_stream if method in _STREAMED else self._channel.unary_unary
        name = f"/google.bigtable.v2.Bigtable/{method}"
        try:
            with google_errors():
                return bind(name)(message, timeout=seconds, metadata=self._routing)
        except ValueError:
            if self.is_closed:
                raise exceptions.Cancelled("it has been closed") from None
            raise
