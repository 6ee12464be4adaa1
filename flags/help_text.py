"""Lays out flags for `--help` and `--helpfull`."""

from __future__ import annotations

import textwrap
from typing import Collection, Sequence

from flags import definitions
from flags.resolution import Resolved

_WIDTH = 96
_FLAGFILE = "  --flagfile\n      A file of flags, one on each line."


def listed(resolved: Resolved, names: Sequence[str]) -> str:
    """These flags in this order, each with its value and meaning."""
    registry, indent = definitions.new_registry(), " " * 6
    entries = []
    for name in names:
        meaning = textwrap.fill(
            registry[name].help, _WIDTH, initial_indent=indent, subsequent_indent=indent
        )
        entries.append(f"  {resolved.lines.get(name, f'--{name}')}\n{meaning}")
    return "\n".join(entries)


def grouped(resolved: Resolved, names: Collection[str]) -> str:
    """These flags under their topics, as in docs/flags.md."""
    sections = []
    for topic, flags in definitions.new_registry().flags_by_module_dict().items():
        if own := [flag.name for flag in flags if flag.name in names]:
            sections.append(f"{topic}:\n{listed(resolved, own)}")
    sections[0] += f"\n{_FLAGFILE}"
    return "\n\n".join(sections)
