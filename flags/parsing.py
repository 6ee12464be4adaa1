"""Splits command lines and flag files into flags, in absl's syntax.

absl's own parser merges all sources at once. Layering presets, stored runs and explicit flags
needs to know which source said what.
"""

from __future__ import annotations

import difflib
from pathlib import Path
from typing import Collection, Iterator, NamedTuple, Sequence

from absl import flags

from flags import from_minigo
from flags.definitions import CLEARABLE, DEFAULTS_VARIANT
from minigo.errors import InputError

MAX_FLAG_FILE_BYTES = 1 << 20


class Arguments(NamedTuple):
    """A command line, split up."""

    flags: dict[str, str]  # each flag's last value, unparsed; or all values of a series
    positional: list[str]


class Parser:
    """Reads the flags of one command."""

    def __init__(self, registry: flags.FlagValues, command: str, names: Collection[str]) -> None:
        self._registry = registry
        self._command = command
        self._names = names
        self.files_read: list[Path] = []

    def command_line(self, argv: Sequence[str]) -> Arguments:
        """Another command's flag is an error here."""
        found = Arguments({}, [])
        self._read(iter(argv), found, within=())
        return found

    def flag_file(self, path: Path) -> dict[str, str]:
        """Another command's flag is skipped here, so that one file can serve all commands."""
        found = Arguments({}, [])
        self._read_file(path, found, within=())
        return found.flags

    def _read(self, words: Iterator[str], found: Arguments, within: tuple[Path, ...]) -> None:
        """Adds to `found`. `within` lists the flag files that the words come from."""
        for word in words:
            if word == "--":
                found.positional.extend(words)
            elif not word.startswith("-"):
                found.positional.append(word)
            else:
                name, value = self._split(word, words)
                if name == "flagfile":
                    self._read_file(_nested(Path(value).expanduser(), within), found, within)
                elif name in self._names:
                    separator = getattr(self._registry[name].parser, "separator", None)
                    earlier = found.flags.get(name) if value and separator else None
                    found.flags[name] = f"{earlier}{separator}{value}" if earlier else value
                elif not within:
                    hint = from_minigo.INSTEAD.get(name, f"see `minigo {self._command} --help`")
                    raise InputError(f"--{name} is not a flag of `{self._command}`; {hint}")

    def _split(self, word: str, rest: Iterator[str]) -> tuple[str, str]:
        name, equals, value = from_minigo.respelt(word.lstrip("-")).partition("=")
        name = from_minigo.ALIASES.get(name, name)
        if not equals and self._is_switch(name):
            return name, "true"
        if not equals and name.startswith("no") and self._is_switch(name[2:]):
            return name[2:], "false"
        if name != "flagfile" and name not in self._registry:
            # A shared file may misspell a flag of another command.
            # One that is only there to be refused would be no help.
            known = [
                x for x in (*self._registry, *from_minigo.ALIASES) if x not in from_minigo.REFUSED
            ]
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
            close = close or difflib.get_close_matches(name, set(self._names) & set(known), n=1)
            hint = (
                f"did you mean --{close[0]}?" if close else f"see `minigo {self._command} --help`"
            )
            raise InputError(f"unknown flag --{name[:80]}; {hint}")
        if equals and name == "variant":
            return name, " ".join(value.splitlines()).strip() or DEFAULTS_VARIANT
        if equals and name in (*CLEARABLE, *from_minigo.MAY_BE_EMPTY):
            return name, value
        value = value if equals else next(rest, "")
        if not value or (not equals and value.startswith("--")):
            raise InputError(f"--{name} needs a value")
        return name, value

    def _is_switch(self, name: str) -> bool:
        return name in self._registry and self._registry[name].boolean

    def _read_file(self, path: Path, found: Arguments, within: tuple[Path, ...]) -> None:
        if path.resolve() in within:
            raise InputError(f"flag file {path} includes itself")
        self.files_read.append(path)
        for number, line in enumerate(read_lines(path), 1):
            if not line or line.startswith(("#", "//")):
                continue
            try:
                if not line.startswith("-"):
                    raise InputError(f"{line[:40]!r} is not a flag; write --name=value")
                name, *value = (part.strip() for part in line.split("=", 1))
                words = ["=".join([name, *value])] if value else line.split(None, 1)
                self._read_line(words, found, (*within, path.resolve()))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None

    def _read_line(self, words: list[str], found: Arguments, within: tuple[Path, ...]) -> None:
        stray: list[str] = []
        self._read(iter(words), Arguments(found.flags, stray), within)
        if stray:
            raise InputError(f"unexpected {stray[0][:40]!r}; write one --name=value on each line")


def _nested(path: Path, within: tuple[Path, ...]) -> Path:
    """Relative to the current folder, as in absl, or failing that to the file that names it."""
    beside = within[-1].parent / path if within else path
    return beside if beside.exists() and not path.exists() else path


def read_lines(path: Path) -> list[str]:
    """A flag file's lines, without the spaces around them."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FLAG_FILE_BYTES + 1)
        if len(data) > MAX_FLAG_FILE_BYTES:
            raise InputError(f"flag file {path} is larger than {MAX_FLAG_FILE_BYTES >> 20} MiB")
        return [line.strip() for line in data.decode("utf-8-sig").splitlines()]
    except OSError as error:
        raise InputError(f"cannot read flag file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"flag file {path} is not UTF-8 text; save it as UTF-8") from None
