"""Each page is one file, with its style and its script inside. Names start from `rl_loop/`."""

import base64
import functools
import hashlib
from pathlib import Path

import jinja2

_ROOT = Path(__file__).parents[1]
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_ROOT),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)

# For a page with an `Inspector`.
INSPECTOR_SCRIPTS = ("pages/words.js", "pages/board.js", "pages/graph.js", "pages/inspector.js")
INSPECTOR_STYLES = ("pages/board.css", "pages/layout.css")


def load(name: str) -> jinja2.Template:
    """It escapes every value."""
    return _ENVIRONMENT.get_template(name)


def joined(*names: str) -> str:
    """Scripts or style sheets, one after another."""
    return "\n".join(_source(name) for name in names)


def script_hash(script: str) -> str:
    """For a Content-Security-Policy that lets this script run, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


@functools.cache  # A run of many days must not notice an upgrade under it.
def _source(name: str) -> str:
    return (_ROOT / name).read_text(encoding="utf-8")
