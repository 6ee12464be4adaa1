"""The page, and the questions that it may ask. Each is a POST of JSON to /api/NAME.

What a player may well try, such as opening a damaged file, gets `{"refusal": "why"}` with status
200. A question that the page would never send gets status 400.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import flask
import msgspec

from minigo import errors, rule_sets
from minigo.errors import MinigoError
from minigo.game import MAX_BOARD_SIZE, MAX_KOMI, MIN_BOARD_SIZE
from minigo.go import handicap
from rl_loop.pages import templates
from rl_loop.pages.shapes import Json
from rl_loop.web import games
from rl_loop.web.roster import Roster
from rl_loop.web.searches import BusyError
from rl_loop.web.thinking import BoardQuestion, GraphQuestion, SearchQuestion, Thinker

_SCRIPTS = (
    "server",
    "game",
    "models",
    "setup",
    "match",
    "play",
    "watch",
    "analyst",
    "opener",
    "study",
    "main",
)
_STRENGTHS = {1: "Instinct", 16: "Quick", 100: "Steady", 800: "Strong", 5000: "Deep"}

Question = TypeVar("Question")


@dataclasses.dataclass(frozen=True)
class FirstGame:
    """What the page offers until its user chooses otherwise."""

    board_size: int
    readouts: int


def create(roster: Roster, thinker: Thinker, first: FirstGame) -> flask.Flask:
    """It has no folder of files, and lets anybody in until `server.guard` is applied."""
    app = flask.Flask(__name__, static_folder=None, template_folder=None)
    script = templates.joined(*templates.INSPECTOR_SCRIPTS, *(f"web/page/{x}.js" for x in _SCRIPTS))
    page = _page(script, first)
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; "
        f"script-src 'sha256-{templates.script_hash(script)}'; frame-ancestors 'none'; "
        "base-uri 'none'; form-action 'none'"
    )
    answers: dict[str, Callable[[], Json]] = {
        "models": lambda: {"models": roster.listing()},
        "position": lambda: games.position(_question(games.GameQuestion)),
        "count": lambda: games.count(_question(games.CountQuestion)),
        "sgf": lambda: games.sgf(_question(games.GameQuestion)),
        "open": _open_file,
        "prepare": lambda: thinker.prepare(_question(BoardQuestion)),
        "move": lambda: thinker.move(_question(SearchQuestion), _is_gone),
        "appraise": lambda: thinker.appraise(_question(SearchQuestion), _is_gone),
        "graph": lambda: thinker.graph(_question(GraphQuestion), _is_gone),
        "dead": lambda: thinker.dead_stones(_question(SearchQuestion)),
    }

    @app.get("/")
    def show_page() -> flask.Response:
        return flask.Response(page, headers={"Content-Security-Policy": policy})

    @app.post("/api/<name>")
    def answer(name: str) -> flask.Response:
        if name not in answers:
            flask.abort(404)
        try:
            return _json(answers[name]())
        except BusyError:
            return _json({"busy": True})
        except msgspec.DecodeError as error:
            return _json({"refusal": str(error)}, status=400)
        except (MinigoError, OSError) as error:
            return _json({"refusal": errors.describe(error)})

    return app


def _question(kind: type[Question]) -> Question:
    return msgspec.json.decode(flask.request.get_data(), type=kind)


def _open_file() -> Json:
    """The body is the file itself."""
    options = flask.request.args
    number = options.get("number", 0, type=int)
    return games.open_file(flask.request.get_data(), number, is_text="pasted" in options)


def _is_gone() -> bool:
    return bool(flask.request.environ.get("waitress.client_disconnected", bool)())


def _json(value: Any, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, mimetype="application/json")


def _page(script: str, first: FirstGame) -> str:
    sizes = range(MIN_BOARD_SIZE, MAX_BOARD_SIZE + 1)
    rules = {rule_sets.sgf_name(each): each for each in rule_sets.NAMED.values()}
    constants = {
        "size": first.board_size,
        "readouts": first.readouts,
        "maxFileBytes": games.MAX_FILE_BYTES,
        "handicaps": {
            size: {n: handicap.fixed(size, n) for n in range(2, handicap.max_stones(size) + 1)}
            for size in sizes
        },
        "usualKomi": {
            name: {
                "even": rule_sets.usual_komi(each, has_handicap=False),
                "handicap": rule_sets.usual_komi(each, has_handicap=True),
            }
            for name, each in rules.items()
        },
    }
    return templates.load("web/page/page.html").render(
        constants=constants,
        sizes=sorted(sizes, key=lambda size: size not in (9, 13, 19)),
        rules=rules,
        max_komi=MAX_KOMI,
        strengths=sorted({first.readouts: "As given", **_STRENGTHS}.items()),
        style=templates.joined(*templates.INSPECTOR_STYLES, "web/page/page.css"),
        script=script,
    )
