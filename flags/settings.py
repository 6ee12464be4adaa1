"""The values of one command's flags, and the frozen configs made from them."""

from __future__ import annotations

import copy
import dataclasses
import os
from pathlib import Path
from typing import Any, Mapping, Sequence, TypeVar

from absl import flags

from flags import definitions, from_minigo, help_text, parsing
from flags._released import ChangedInPlace
from flags.parsing import Parser
from flags.resolution import Sources, resolve, value_of
from flags.stage_readouts import StageReadouts
from minigo.architecture import LIMITS, NetworkConfig
from minigo.errors import InputError

COMMON_FLAGS = ("preset", "seed", "json")
_SET_THE_BOARD = {"board_size", "preset"}

Config = TypeVar("Config")


def fields_of(*configs: Any) -> tuple[str, ...]:
    """The flags that fill these config classes."""
    fields = (field for config in configs for field in dataclasses.fields(config))
    return tuple(field.name for field in fields if field.metadata.get("is_flag", True))


class Settings(ChangedInPlace):
    """One command's flags as attributes, with the values that `flags.resolution` gives them.

    Methods that bring in a stored run or network return new settings, and leave these as they are.
    Minigo's BOARD_SIZE variable counts as given, unless --board_size or --preset is.
    """

    def __init__(
        self,
        command: str,
        names: Sequence[str],
        argv: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self._own_names = tuple(dict.fromkeys([*names, *COMMON_FLAGS]))
        taken = tuple(dict.fromkeys([*self._own_names, *from_minigo.ALSO_TAKEN.get(command, ())]))
        self._parser = Parser(definitions.new_registry(), command, taken)
        given, self.positional = self._parser.command_line(argv)
        self.flag_files = tuple(self._parser.files_read)
        given = from_minigo.translated(given)
        takes_variable = "board_size" in taken and not given.keys() & _SET_THE_BOARD
        self._board_variable = _board_size_variable() if takes_variable else None
        if self._board_variable:
            given["board_size"] = self._board_variable
        self._sources = Sources(command, taken, defaults or {}, given=given)
        self._resolved = resolve(self._sources)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._resolved.values:
            raise AttributeError(name)
        return self._resolved.values[name]

    def given(self, name: str) -> bool:
        """Whether the user set a flag this time, and not merely through a preset."""
        return name in self._resolved.given

    @property
    def stored(self) -> Mapping[str, str]:
        """The flags of the run that these settings are `continuing`, as it stored them."""
        return self._sources.stored or {}

    @property
    def stage_readouts(self) -> StageReadouts:
        return self._resolved.stage_readouts

    def path(self, name: str) -> Path | None:
        """A path flag, if it is set. Shells leave the tilde in `--flag=~/x` alone."""
        value = getattr(self, name)
        if value is not None and "://" in value:
            raise InputError(f"--{name}={value} is a URL; give a local or mounted path")
        return None if value is None else Path(value).expanduser()

    def required_path(self, name: str) -> Path:
        path = self.path(name)
        if path is None:
            raise InputError(f"--{name} is required: {definitions.new_registry()[name].help}")
        return path

    def build(self, config: type[Config], **overrides: Any) -> Config:
        """Fills a config dataclass from the flags of its fields' names, except for `overrides`."""
        names = [name for name in fields_of(config) if name not in overrides]
        return config(**{name: getattr(self, name) for name in names}, **overrides)

    def build_some(self, config: type[Config], names: Sequence[str]) -> Config:
        """Fills only the named fields, and leaves the others at their defaults."""
        return config(**{name: getattr(self, name) for name in names})

    def on_given_board(self, network: NetworkConfig) -> NetworkConfig:
        """A stored network, on another board if the user says so and its weights allow it."""
        return network.on_board(self.board_size) if self.given("board_size") else network

    def differences(self, network: NetworkConfig) -> list[str]:
        """The given flags that do not describe a stored network."""
        stored = {name: getattr(network, name) for name in fields_of(network)}
        if network.use_SE_bias:  # It brings the gate with or without this flag.
            del stored["use_SE"]
        given = (name for name in stored if self.given(name))
        return [name for name in given if getattr(self, name) != stored[name]]

    def board_size_note(self) -> str:
        """For messages about a board size that the user may not know that they have set."""
        return f" under BOARD_SIZE={self.board_size}" if self._board_variable else ""

    def adopting(self, network: NetworkConfig, owner: str) -> Settings:
        """With a stored network's flags. Any given flag that differs from it is refused."""
        for name in self.differences(network):
            note = self.board_size_note() if name == "board_size" else ""
            raise InputError(
                f"--{name}={getattr(self, name)}{note} cannot change {owner}, which has "
                f"--{name}={getattr(network, name)}; drop the flag or start afresh"
            )
        return self.with_values(**{name: getattr(network, name) for name in fields_of(network)})

    def with_values(self, **values: Any) -> Settings:
        """With more exact values for some flags, which `as_flag_file` then gives."""
        return self._with(exact={**self._sources.exact, **values})

    def continuing(self, flag_file: Path) -> Settings:
        """With a stored run's flags under the given ones."""
        stored = self._parser.flag_file(flag_file)
        readouts = StageReadouts.from_comments(parsing.read_lines(flag_file))
        try:
            return self._with(stored=stored, stored_readouts=readouts)
        except InputError as error:  # The given flags have passed already.
            raise InputError(f"{flag_file}: {error}") from None

    def changes_from(self, flag_file: Path | None) -> dict[str, tuple[str | None, str | None]]:
        """The old and new text of each flag that differs from a stored run's. None is unset.

        Without a file these are the given flags, which had no old text.
        """
        if flag_file is None:
            given = filter(self.given, self._own_names)
            return {name: (None, _as_text(getattr(self, name))) for name in given}
        stored = self._parser.flag_file(flag_file)
        return self._changes({name: value_of(name, stored.get(name)) for name in self._own_names})

    def changes_against(self, other: Settings) -> dict[str, tuple[str | None, str | None]]:
        """As `changes_from`, for other settings of the same command."""
        return self._changes({name: getattr(other, name) for name in self._own_names})

    def _changes(self, earlier: dict[str, Any]) -> dict[str, tuple[str | None, str | None]]:
        return {
            name: (_as_text(old), _as_text(getattr(self, name)))
            for name, old in earlier.items()
            if old != getattr(self, name)
        }

    def inheriting(self, flag_file: Path, names: Sequence[str]) -> Settings:
        """With some of a stored run's flags under the given ones."""
        stored = self._parser.flag_file(flag_file)
        inherited = {name: stored[name] for name in names if name in stored}
        return self._with(inherited={**self._sources.inherited, **inherited})

    def given_flags(self, leave_out: Sequence[str] = ()) -> list[str]:
        """What the user said, as a command line for another process."""
        given = self._resolved.given
        return [f"--{name}={text}" for name, text in given.items() if name not in leave_out]

    def as_flag_file(self, leave_out: Sequence[str] = ()) -> str:
        """The values, in a form that `continuing` and `--flagfile` read."""
        lines = self._resolved.lines
        kept = (name for name in self._own_names if name in lines and name not in leave_out)
        comments = self.stage_readouts.as_comments() if "grow" in self._own_names else []
        return "".join(f"{line}\n" for line in (*comments, *(lines[name] for name in kept)))

    def help(self, names: Sequence[str] | None = None) -> str:
        """Describes these flags, or else all of the command's, by topic."""
        if names is None:
            return help_text.grouped(self._resolved, self._own_names)
        return help_text.listed(self._resolved, names)

    def _with(self, **changes: Any) -> Settings:
        other = copy.copy(self)
        other._sources = dataclasses.replace(self._sources, **changes)
        other._resolved = resolve(other._sources)
        return other


def _as_text(value: Any) -> str | None:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def _board_size_variable() -> str | None:
    text, (low, high) = os.environ.get("BOARD_SIZE"), LIMITS["board_size"]
    try:
        if text:
            flags.IntegerParser(low, high).parse(text)
    except ValueError:
        raise InputError(f"BOARD_SIZE={text!s:.40} is not from {low} to {high}") from None
    return text
