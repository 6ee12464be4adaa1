"""The values of one command's flags, and the frozen configs made from them."""

from __future__ import annotations

import dataclasses
import textwrap
from pathlib import Path
from typing import Any, Mapping, Sequence, TypeVar

from absl import flags

from flags import definitions
from flags.parsing import Parser
from minigo.architecture import NetworkConfig
from minigo.errors import InputError

COMMON_FLAGS = ("preset", "seed", "json")

Config = TypeVar("Config")


def fields_of(*configs: Any) -> tuple[str, ...]:
    """The flags that fill these config classes."""
    return tuple(field.name for config in configs for field in dataclasses.fields(config))


class Settings:
    """Flags as attributes. Each layer overrides the one before:

    defaults, the preset, a stored run's flags, the command line with its flag files.
    """

    def __init__(
        self,
        command: str,
        names: Sequence[str],
        argv: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self._names = list(dict.fromkeys([*names, *COMMON_FLAGS]))
        self._registry = definitions.new_registry()
        for name, value in (defaults or {}).items():
            self._registry.set_default(name, value)
        self._parser = Parser(self._registry, command, self._names)
        self._given, self.positional = self._parser.command_line(argv)
        self._assign(self._given)  # Checks the preset's name before it is used.
        self._assign({**self._preset_flags(), **self._given})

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

    def adopt(self, network: NetworkConfig, owner: str) -> None:
        """Takes on a stored network's flags, and refuses any given flag that differs."""
        for name, value in dataclasses.asdict(network).items():
            if self.given(name) and getattr(self, name) != value:
                raise InputError(
                    f"--{name}={getattr(self, name)} cannot change {owner}, which has "
                    f"--{name}={value}; drop the flag or start afresh"
                )
            self._registry[name].value = value

    def continue_from(self, flag_file: Path) -> None:
        """Puts a stored run's flags under the given ones."""
        stored = self._parser.flag_file(flag_file)
        if self.given("preset") and self.preset != stored.get("preset"):
            self._given = {**self._preset_flags(), **self._given}
        if self.given("minutes") or self.given("iterations"):
            # A new end replaces the old one, of whichever kind that was.
            stored.update(minutes="0", iterations="0")
        self._assign({**stored, **self._given})

    def as_flag_file(self, leave_out: Sequence[str] = ()) -> str:
        """The values, in a form that `continue_from` and `--flagfile` read."""
        kept = (self._registry[name] for name in self._names if name not in leave_out)
        return "".join(f"{flag.serialize()}\n" for flag in kept if flag.value is not None)

    def help(self) -> str:
        """Describes each of the command's flags."""
        entries = []
        for name in self._names:
            flag = self._registry[name]
            usage = flag.serialize() if flag.value is not None else f"--{name}"
            entries.append(f"  {usage}\n{textwrap.indent(textwrap.fill(flag.help, 90), ' ' * 6)}")
        return "\n".join([*entries, "  --flagfile\n      A file of flags, one on each line."])

    def _preset_flags(self) -> dict[str, str]:
        return self._parser.flag_file(definitions.PRESETS[self.preset])

    def _assign(self, values: Mapping[str, str]) -> None:
        try:
            for name, text in values.items():
                self._registry[name].parse(text)
            self._registry.validate_all_flags()
        except flags.Error as error:
            raise InputError(f"wrong {error}") from None
