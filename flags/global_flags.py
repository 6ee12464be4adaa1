"""A command's flags in absl's global FLAGS, where Minigo's scripts look for them."""

from __future__ import annotations

import sys
from typing import Any, Sequence

from absl import flags

from flags import definitions, from_minigo
from flags.settings import COMMON_FLAGS
from minigo.errors import InputError


class _Text(flags.Flag):
    """A copy of one of our flags that also keeps the words that it was given, for `Settings`."""

    def __init__(self, own: flags.Flag) -> None:
        super().__init__(
            own.parser,
            own.serializer,
            own.name,
            own.default_unparsed,
            own.help,
            boolean=own.boolean,
            allow_override=True,  # A script may define a flag of the same name for itself.
        )
        self.words: list[str] = []
        self._parsed: Any = None

    def parse(self, argument: Any) -> None:
        self.words.append(f"--{self.name}={argument}")
        super().parse(argument)
        self._parsed = self.value

    def unparse(self) -> None:
        self.words = []
        super().unparse()

    def as_given(self) -> list[str]:
        if self.using_default_value:
            return []
        return self.words if self.value == self._parsed else as_words({self.name: self.value})


def as_words(values: dict[str, Any]) -> list[str]:
    """Python values as a command line. A list repeats its flag, and None leaves it out."""
    return [
        f"--{name}={item}"
        for name, value in values.items()
        for item in ((value or [""]) if isinstance(value, (list, tuple)) else [value])
        if item is not None
    ]


def _taken(command: str, names: Sequence[str]) -> dict[str, None]:
    return dict.fromkeys([*names, *COMMON_FLAGS, *from_minigo.ALSO_TAKEN.get(command, ())])


def define(command: str, names: Sequence[str], registry: flags.FlagValues = flags.FLAGS) -> None:
    """Lets `absl.app.run` accept the command's flags. Those that exist already are left alone."""
    own = definitions.new_registry()
    for name in _taken(command, names):
        if name not in registry:
            flags.DEFINE_flag(_Text(own[name]), registry, module_name=command)


def given(command: str, names: Sequence[str]) -> list[str]:
    """What the program has been told about the command's flags, as a command line.

    That is what FLAGS has parsed or been assigned. If it has parsed nothing, `sys.argv` is read
    too, and whatever else stands there is taken to be the script's own.
    """
    registries = [flags.FLAGS]
    if not flags.FLAGS.is_parsed():
        registries.insert(0, flags.FlagValues())
        define(command, names, registries[0])
        try:
            registries[0](sys.argv or [""], known_only=True)
        except flags.Error as error:
            raise InputError(f"wrong {error}") from None
    words = {}
    for registry in registries:
        for flag in (registry[name] for name in _taken(command, names) if name in registry):
            if isinstance(flag, _Text) and flag.as_given():
                words[flag.name] = flag.as_given()
            elif not flag.using_default_value:  # The script's own flag of that name.
                words[flag.name] = as_words({flag.name: flag.value})
    return [word for own in words.values() for word in own]
