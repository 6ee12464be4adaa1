"""The values of one command's flags, and the frozen configs made from them."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from pathlib import Path
from typing import Any, Mapping, Sequence, TypeVar

from absl import flags

from flags import definitions, from_minigo
from flags.parsing import Parser
from minigo.architecture import LIMITS, NetworkConfig
from minigo.errors import InputError

COMMON_FLAGS = ("preset", "seed", "json")
_SET_THE_BOARD = {"board_size", "preset"}
_END_GROWTH = {"trunk_layers", "conv_width", "num_readouts", "init_from"}

Config = TypeVar("Config")


def fields_of(*configs: Any) -> tuple[str, ...]:
    """The flags that fill these config classes."""
    return tuple(field.name for config in configs for field in dataclasses.fields(config))


class Settings:
    """Flags as attributes. Each layer overrides the one before:

    defaults, the preset, a stored run's flags, what the given flags imply, the command line with
    its flag files.

    Minigo's BOARD_SIZE variable counts as given, unless --board_size or --preset is.
    """

    def __init__(
        self,
        command: str,
        names: Sequence[str],
        argv: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self._own_names = list(dict.fromkeys([*names, *COMMON_FLAGS]))
        self._names = list(
            dict.fromkeys([*self._own_names, *from_minigo.ALSO_TAKEN.get(command, ())])
        )
        self._registry = definitions.new_registry()
        for name, value in (defaults or {}).items():
            self._registry.set_default(name, value)
        self._parser = Parser(self._registry, command, self._names)
        self._given, self.positional = self._parser.command_line(argv)
        self._board_from_environment = self._take_board_size(os.environ.get("BOARD_SIZE"))
        self._assign(self._given)  # Checks the preset's name before it is used.
        self._implied = from_minigo.implied(self._given)
        if self._given.keys() & _END_GROWTH:
            self._implied["grow"] = "none"
        self._assign({**self._preset_flags(), **self._implied, **self._given})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._names:
            raise AttributeError(name)
        return self._registry[name].value

    def given(self, name: str) -> bool:
        """Whether the user set a flag this time, and not merely through a preset."""
        return name in self._given

    def path(self, name: str) -> Path | None:
        """A path flag, if it is set. Shells leave the tilde in `--flag=~/x` alone."""
        value = getattr(self, name)
        if value is not None and "://" in value:
            raise InputError(f"--{name}={value} is a URL; give a local or mounted path")
        return None if value is None else Path(value).expanduser()

    def required_path(self, name: str) -> Path:
        path = self.path(name)
        if path is None:
            raise InputError(f"--{name} is required: {self._registry[name].help}")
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
        stored = dataclasses.asdict(network)
        if network.use_SE_bias:  # It brings the gate with or without this flag.
            del stored["use_SE"]
        given = (name for name in stored if self.given(name))
        return [name for name in given if getattr(self, name) != stored[name]]

    def board_size_note(self) -> str:
        """For messages about a board size that the user may not know that they have set."""
        return f" under BOARD_SIZE={self.board_size}" if self._board_from_environment else ""

    def adopt(self, network: NetworkConfig, owner: str) -> None:
        """Takes on a stored network's flags, and refuses any given flag that differs."""
        for name in self.differences(network):
            note = self.board_size_note() if name == "board_size" else ""
            raise InputError(
                f"--{name}={getattr(self, name)}{note} cannot change {owner}, which has "
                f"--{name}={getattr(network, name)}; drop the flag or start afresh"
            )
        for name, value in dataclasses.asdict(network).items():
            self.resolve(name, value)

    def resolve(self, name: str, value: Any) -> None:
        """Replaces a flag's value by a more exact one, which `as_flag_file` then gives."""
        self._registry[name].value = value

    def continue_from(self, flag_file: Path) -> Mapping[str, str]:
        """Puts a stored run's flags under the given ones, and returns the former."""
        stored = self._parser.flag_file(flag_file)
        if self.given("preset") and self.preset != stored.get("preset"):
            self._given = {**self._preset_flags(), **self._given}
        if self.given("minutes") or self.given("iterations"):
            # A new end replaces the old one, of whichever kind that was.
            stored.update(minutes="0", iterations="0")
        unset = dict.fromkeys(self._preset_flags(), "")  # The run may be older than some of them.
        self._assign({**unset, **stored, **self._implied, **self._given})
        return stored

    def inherit(self, flag_file: Path, names: Sequence[str]) -> None:
        """As `continue_from`, but only for these flags."""
        stored = self._parser.flag_file(flag_file)
        said = {*self._given, *self._implied}
        self._assign({name: stored[name] for name in names if name in stored and name not in said})

    def given_flags(self, leave_out: Sequence[str] = ()) -> list[str]:
        """What the user said, as a command line for another process."""
        return [f"--{name}={text}" for name, text in self._given.items() if name not in leave_out]

    def as_flag_file(self, leave_out: Sequence[str] = ()) -> str:
        """The values, in a form that `continue_from` and `--flagfile` read."""
        kept = (self._registry[name] for name in self._own_names if name not in leave_out)
        return "".join(f"{flag.serialize()}\n" for flag in kept if flag.value is not None)

    def help(self) -> str:
        """Describes each of the command's flags."""
        entries = []
        for name in self._own_names:
            flag = self._registry[name]
            usage = flag.serialize() if flag.value is not None else f"--{name}"
            entries.append(f"  {usage}\n{textwrap.indent(textwrap.fill(flag.help, 90), ' ' * 6)}")
        return "\n".join([*entries, "  --flagfile\n      A file of flags, one on each line."])

    def _take_board_size(self, text: str | None) -> bool:
        if not text or "board_size" not in self._names or self._given.keys() & _SET_THE_BOARD:
            return False
        try:
            self._registry["board_size"].parse(text)
        except flags.Error:
            low, high = LIMITS["board_size"]
            raise InputError(f"BOARD_SIZE={text[:40]} is not from {low} to {high}") from None
        self._given["board_size"] = text
        return True

    def _preset_flags(self) -> dict[str, str]:
        return self._parser.flag_file(definitions.PRESETS[self.preset])

    def _assign(self, values: Mapping[str, str]) -> None:
        try:
            for name, text in values.items():
                if text:
                    self._registry[name].parse(text)
                else:
                    self._registry[name].unparse()
            self._registry.validate_all_flags()
        except flags.Error as error:
            raise InputError(f"wrong {error}") from None
