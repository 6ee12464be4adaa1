"""How to add an optional part of minigo."""

from __future__ import annotations

import importlib.metadata
import re
import shlex
import sys


def install_command(extra: str) -> str:
    """It names the extra's own packages, so it works however and from wherever minigo came."""
    try:
        requirements = importlib.metadata.requires("minigo") or []
    except importlib.metadata.PackageNotFoundError:
        requirements = []
    marker = re.compile(rf"\s*;\s*extra == .{re.escape(extra)}.$")
    packages = [marker.sub("", each) for each in requirements if marker.search(each)]
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])
