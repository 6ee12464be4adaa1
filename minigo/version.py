"""The version of the installed package."""

import importlib.metadata


def current() -> str:
    try:
        return importlib.metadata.version("minigo")
    except importlib.metadata.PackageNotFoundError:  # Run from a folder, without installing.
        return "unknown"
