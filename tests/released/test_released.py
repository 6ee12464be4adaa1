"""Programs that were written against a release keep working. The lists here never change."""

import importlib
import inspect
import sys
from pathlib import Path

import pytest

from minigo import _aliases
from tests.helpers import ROOT, run_process
from tests.released import listing

LINES = [
    line.split(" ", 1)
    for path in Path(__file__).parent.glob("*.txt")
    for line in path.read_text().splitlines()
]
NAMES = [(module, name) for module, name in LINES if not module.startswith("$")]
FLAGS = [(command[1:], flags.split()) for command, flags in LINES if command.startswith("$")]


def calls(parameters):
    """The extremes among the old calls. Each argument's value is its own name."""
    positional, _, keyword = (part.replace(",", " ").split() for part in parameters.partition("*"))
    required = [word for word in positional + keyword if not word.endswith("=")]
    positional, keyword = ([word.rstrip("=") for word in part] for part in (positional, keyword))
    yield positional, {name: name for name in keyword}
    yield [], {name: name for name in positional + keyword}
    yield [], {name: name for name in required}


def fault(module, entry):
    name, has_parameters, parameters = entry.rstrip(")").partition("(")
    try:
        found = listing.find(module, name)
        for positional, keywords in calls(parameters) if has_parameters else ():
            bound = inspect.signature(found).bind(*positional, **keywords).arguments
            if any(parameter != value for parameter, value in bound.items()):
                return f"{module} {entry}: its parameters have moved"
    except (ImportError, AttributeError, TypeError) as error:
        return f"{module} {entry}: {error}"
    return None


def test_every_released_name_takes_its_released_parameters():
    assert len(NAMES) > 900
    assert [found for module, entry in NAMES if (found := fault(module, entry))] == []


@pytest.mark.parametrize(
    ("module", "entry", "message"),
    [
        ("minigo.gone", "name", "No module"),
        ("minigo.game", "gone", "no attribute"),
        ("minigo.game", "to_gtp(board_size, action)", "moved"),
        ("minigo.game", "to_gtp(action, board_size=)", "missing"),
        ("minigo.game", "to_gtp(action, board_size, *, lower=)", "unexpected"),
    ],
)
def test_each_kind_of_break_is_noticed(module, entry, message):
    assert message in fault(module, entry)


@pytest.mark.parametrize(("command", "flags"), FLAGS, ids=[command for command, _ in FLAGS])
def test_every_command_takes_its_released_flags(command, flags):
    settings = listing.default_settings(command)
    assert [name for name in flags if not hasattr(settings, name)] == []


@pytest.mark.parametrize(("old", "new"), _aliases.MOVED_MODULES.items())
def test_an_old_path_gives_the_very_module_that_took_its_place(old, new):
    assert importlib.import_module(old) is importlib.import_module(new)
    assert importlib.import_module(new).__spec__.name == new


def test_old_paths_work_as_a_programs_first_import_and_with_python_m():
    code = "from rl_loop.ladder import Ladder; from minigo.gtp import table; table.Table(9, 7.5)"
    done = run_process("-c", code, program=[sys.executable])
    assert (done.returncode, done.stderr) == (0, "")
    done = run_process("-m", "rl_loop.flag_manual", program=[sys.executable])
    assert done.stdout == (ROOT / "docs" / "flags.md").read_text()
