"""Makes docs/flags.md from the flags' definitions: `make docs`."""

import importlib
from typing import Any

from flags import definitions
from flags.settings import COMMON_FLAGS, Settings
from rl_loop.commands import COMMANDS

_INTRODUCTION = """# Flags

`make docs` generates this page from `flags/definitions.py`. A [preset](loop.md) changes defaults.
The preset is `9x9` unless you name another.
[Minigo's other flags](minigo.md#flags) are accepted or refused by name.
"""


def _code(value: Any) -> str:
    return "" if value is None else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def render() -> str:
    modules = {name: importlib.import_module(f"rl_loop.commands.{name}") for name in COMMANDS}
    sections, with_preset = [_INTRODUCTION], Settings("loop", modules["loop"].FLAGS)
    for topic, flags in definitions.new_registry().flags_by_module_dict().items():
        rows = []
        for flag in flags:
            commands = [name for name, module in modules.items() if flag.name in module.FLAGS]
            defaults = [_code(flag.default)] + [
                f"in {name} {_code(own[flag.name])}"
                for name in commands
                if flag.name in (own := getattr(modules[name], "DEFAULTS", {}))
            ]
            if (value := getattr(with_preset, flag.name, flag.default)) != flag.default:
                defaults.append(f"with the preset `9x9` {_code(value)}")
            takers = "all" if flag.name in COMMON_FLAGS else ", ".join(commands)
            meaning = flag.help.replace("|", ", ").replace("<", "").replace(">", "")
            cells = (f"`--{flag.name}`", "; ".join(filter(None, defaults)), meaning, takers)
            rows += [f"| {' | '.join(cells)} |\n"] if takers else []
        if rows:
            head = "| Flag | Default | Meaning | Commands |\n|---|---|---|---|\n"
            sections.append(f"## {topic}\n\n{head}{''.join(rows)}")
    return "\n".join(sections)


if __name__ == "__main__":
    print(render(), end="")
