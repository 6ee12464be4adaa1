"""Lists the names, parameters and flags that a checkout offers.

At a release, `python -m tests.released.listing > tests/released/COMMIT.txt` records them, and
`test_released.py` then holds every later version to that list.
"""

import ast
import importlib
import inspect
from pathlib import Path

from flags import from_minigo
from flags.settings import COMMON_FLAGS, Settings
from rl_loop.commands import COMMANDS

PACKAGES = ("minigo", "preprocessing", "dual_net", "flags", "rl_loop")


def _is_offered(module):
    if module.startswith("minigo.inference."):  # Only the evaluator is; the rest is its inside.
        return module.endswith(".cpu_evaluator")
    # JAX's backend needs another environment, and offers the same names as TensorFlow's.
    return not module.endswith((".with_jax", ".__main__"))


def _defined_names(body):
    """Public functions, classes and constants. Numba kernels cannot be relied on from outside."""
    for node in body:
        if isinstance(node, ast.FunctionDef):
            if not any(ast.unparse(mark).endswith("kernel") for mark in node.decorator_list):
                yield node.name
        elif isinstance(node, ast.ClassDef):
            yield node.name
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
            yield from (f"{node.name}.{name}" for name in _defined_names(methods))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))


def find(module, name):
    found = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def _parameters(thing):
    """As in `(a, b=, *, c=)`, where `=` marks a default. Empty if there is nothing to call."""
    is_ours = str(getattr(thing, "__module__", "")).startswith(PACKAGES)
    try:
        found = list(inspect.signature(thing).parameters.values()) if is_ours else None
    except (TypeError, ValueError):
        found = None
    if found is None or any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in found):
        return ""
    words = []
    for each in found:
        if each.kind == each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        words.append(each.name + ("" if each.default is each.empty else "="))
    return f"({', '.join(words)})"


def names():
    for path in sorted(path for package in PACKAGES for path in Path(package).rglob("*.py")):
        module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        if _is_offered(module):
            for name in dict.fromkeys(_defined_names(ast.parse(path.read_text()).body)):
                if not any(part.startswith("_") for part in name.split(".")):
                    yield f"{module} {name}{_parameters(find(module, name))}"


def default_settings(command):
    module = importlib.import_module(f"rl_loop.commands.{command}")
    return Settings(command, module.FLAGS, [], getattr(module, "DEFAULTS", None))


def flags():
    """One line for each command, with every flag that it takes."""
    for command in COMMANDS:
        own = importlib.import_module(f"rl_loop.commands.{command}").FLAGS
        taken = {*own, *COMMON_FLAGS, *from_minigo.ALSO_TAKEN.get(command, ())}
        yield " ".join([f"${command}", *sorted(taken)])


if __name__ == "__main__":
    print(*names(), *flags(), sep="\n")
