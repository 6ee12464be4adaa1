"""Who may reach `minigo play`, and how it starts and ends."""

import json
import os
import signal
import socket
import urllib.parse

import flask
import psutil
import pytest

from rl_loop.web import server
from tests.helpers import fetch, serving, wait_until


@pytest.fixture(scope="module")
def url():
    with serving() as (address, process):
        listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections()]
        assert listening == ["127.0.0.1"]
        yield address


def test_a_request_needs_the_token(url):
    page, token = url.split("?token=")
    assert fetch(url)[0] == fetch(f"{page}api/models?token={token}", b"{}")[0] == 200
    for wrong in ("", "?token=", f"?token={token[:-1]}", f"?token={token}x", "?token=%C3%A9"):
        assert fetch(page + wrong)[0] == fetch(f"{page}api/models{wrong}", b"{}")[0] == 403
    assert token.encode() not in fetch(page)[1]


def test_another_origin_or_host_is_refused_even_with_the_token(url):
    api, port = url.replace("?", "api/models?"), urllib.parse.urlsplit(url).port
    assert fetch(api, b"{}", Origin=f"http://127.0.0.1:{port}")[0] == 200
    assert fetch(api, b"{}", Host="localhost:1", Origin="http://localhost:1")[0] == 200  # a tunnel
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"http://localhost:{port}"):
        assert fetch(api, b"{}", Origin=origin)[0] == 403
    for host in (f"example.test:{port}", "127.0.0.1.example.test", "192.0.2.1", "[", ""):
        assert fetch(url, Host=host)[0] == fetch(api, b"{}", Host=host)[0] == 403


def test_no_file_is_served_and_a_large_upload_is_refused_unread(url):
    for path in ("static/app.py", "page/page.html", "../pyproject.toml", "%2e%2e/README.md"):
        assert fetch(url.replace("?", f"{path}?"))[0] == 404
    claim = {"Content-Length": str(server.MAX_REQUEST_BYTES + 1)}
    assert fetch(url.replace("?", "api/open?"), b"(;", **claim)[0] == 413


def test_a_public_server_goes_by_its_addresses_and_its_own_name_alone():
    app = flask.Flask(__name__)
    app.add_url_rule("/", "page", lambda: "page")
    server.guard(app, "t", host="0.0.0.0", is_public=True)
    hosts = {"192.0.2.1:80": 200, "[2001:db8::1]": 200, socket.gethostname(): 200, "a.test": 403}
    for host, status in hosts.items():
        assert app.test_client().get("/?token=t", headers={"Host": host}).status_code == status


def test_a_taken_port_or_a_wrong_model_gets_one_line(commands, url):
    taken = f"--port={urllib.parse.urlsplit(url).port}"
    assert "Address already in use; pick another" in commands.refusal("play", taken)
    assert "does not exist" in commands.refusal("play", "--load_file=no_such_model")
    assert "does not exist" in commands.refusal("play", "bundled", "no_such_model")


def test_it_opens_the_browser_loads_no_tensorflow_and_ends_well_on_ctrl_c(tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    environment = os.environ | {"BROWSER": str(browser)}
    with serving("--browser", "--json", "bundled", env=environment) as (url, process):
        wait_until(lambda: opened.exists() and opened.read_text() == f"{url}\n")
        models = json.loads(fetch(url.replace("?", "api/models?"), b"{}")[1])["models"]
        assert [model["name"] for model in models] == ["bundled", "allboards"]
        assert not any("tensorflow" in x.path for x in psutil.Process(process.pid).memory_maps())
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "")
        assert json.loads(process.stdout.readlines()[-1])["url"] == url
