"""Listens for the page, and keeps everybody else out.

Any web site can make a browser send requests to this machine, and can point a name of its own at
it. So a request needs the token, a Host that no such site controls, and no foreign Origin.
"""

import ipaddress
import logging
import secrets
import socket
import urllib.parse

import flask
import waitress

from minigo.errors import InputError
from rl_loop.web.searches import MAX_THINKING

MAX_REQUEST_BYTES = 16 << 20
_MAX_CONNECTIONS = 64
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """Has its port from the start, so that a browser may be sent there before `run`."""

    def __init__(self, host: str, port: int) -> None:
        self._host = host
        self._token = secrets.token_urlsafe(24)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise InputError(
                f"cannot listen on {host}, port {port}: {cause}; pick another --host or --port"
            ) from None
        address, self.port = self._socket.getsockname()[:2]
        self._address = ipaddress.ip_address(address)

    @property
    def is_public(self) -> bool:
        return not self._address.is_loopback

    @property
    def url(self) -> str:
        name = socket.gethostname() if self._address.is_unspecified else self._host
        return f"http://{f'[{name}]' if ':' in name else name}:{self.port}/?token={self._token}"

    def run(self, app: flask.Flask) -> None:
        """Until Ctrl-C or SIGTERM."""
        guard(app, self._token, self._host, self.is_public)
        logging.getLogger("waitress").setLevel(logging.ERROR)  # It warns of every short queue.
        waitress.create_server(
            app,
            sockets=[self._socket],
            threads=2 * MAX_THINKING,
            connection_limit=_MAX_CONNECTIONS,
            max_request_body_size=MAX_REQUEST_BYTES,
            channel_request_lookahead=1,  # Only then does it notice that a page has left.
        ).run()

    def close(self) -> None:
        self._socket.close()


def guard(app: flask.Flask, token: str, host: str, is_public: bool) -> None:
    """Makes every request of an app pass the three checks."""

    @app.before_request
    def refuse_strangers() -> flask.Response | None:
        request = flask.request
        if not _is_own_host(request.headers.get("Host", ""), host, is_public):
            return _refusal("This server does not go by that name.")
        if request.headers.get("Origin") not in (None, f"http://{request.headers['Host']}"):
            return _refusal("Only this server's own page may ask it.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            return _refusal("Open the whole address that `minigo play` printed, with its token.")
        return None

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response


def _is_own_host(header: str, host: str, is_public: bool) -> bool:
    """Any port will do, so that a tunnel may have another."""
    names = ["localhost", host, *([socket.gethostname()] if is_public else [])]
    try:
        name = urllib.parse.urlsplit(f"//{header}").hostname or ""
        return name in map(str.lower, names) or ipaddress.ip_address(name).is_loopback or is_public
    except ValueError:
        return False


def _refusal(reason: str) -> flask.Response:
    return flask.Response(f"{reason}\n", 403, mimetype="text/plain")
