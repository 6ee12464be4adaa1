"""Opens a page on which to play a model, study SGF games, and watch two models play.

The page offers --load_file, any further MODELS, and those that come with minigo. Of a run it offers
every generation, also while it trains. --num_readouts is the first game's strength. Ctrl-C ends it.
"""

import contextlib
import json
import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Any

import flask

from flags.settings import Settings
from minigo import model_file
from minigo.config import ENGINE_SEARCH
from rl_loop import console
from rl_loop.commands import engine_settings
from rl_loop.web import app, thinking
from rl_loop.web.roster import Roster
from rl_loop.web.searches import Searches
from rl_loop.web.server import Server

ARGUMENTS = "[MODELS...]"
FLAGS = ("host", "port", "browser", "board_size", *engine_settings.FLAGS)
MAIN_FLAGS = (
    "load_file",
    "port",
    "browser",
    "host",
    "board_size",
    "num_readouts",
    "custom",
    "preset",
)
DEFAULTS = {
    "load_file": model_file.ALL_BOARDS,
    "num_readouts": ENGINE_SEARCH.num_readouts,
    "tree_memory_mb": 512,
}


def run(settings: Settings) -> dict[str, Any]:
    if settings.positional and not settings.given("load_file"):
        settings = settings.with_values(load_file=settings.positional[0])
    with contextlib.closing(Server(settings.host, settings.port)) as server:
        served = _app(settings)
        result = {"url": server.url, "port": server.port}
        if server.is_public:
            console.warn("other machines can reach this server, and nothing is encrypted")
        with contextlib.suppress(KeyboardInterrupt):
            console.say(f"Play at {server.url}\nCtrl-C ends the server.")
            if settings.json:
                console.say(json.dumps(result))  # A script needs it now, and not only at the end.
            if settings.browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
            server.run(served)
    return result


def _app(settings: Settings) -> flask.Flask:
    first = settings.required_path("load_file")
    others = [Path(name).expanduser() for name in settings.positional]
    for path in others:
        model_file.load(path)  # A wrong name is refused here, and not on the page.
    network = settings.on_given_board(model_file.load(first).config)
    make_evaluator, _ = engine_settings.start(settings, network)
    roster = Roster([first, *others, *map(Path, model_file.PACKAGED)], make_evaluator)
    config = engine_settings.for_peoples_games(settings, thinking.MAX_MOVE_SECONDS)
    seed = settings.seed or None
    thinker = thinking.Thinker(roster, Searches(config, seed), seed)
    return app.create(roster, thinker, app.FirstGame(network.board_size, settings.num_readouts))


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, signs))
