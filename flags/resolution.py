"""Works out each flag's value from all that has a say in it. This changes nothing anywhere."""

from __future__ import annotations

import dataclasses
import functools
import types
from typing import Any, Mapping

from absl import flags

from flags import definitions, from_minigo
from flags.parsing import Parser
from flags.stage_readouts import StageReadouts
from minigo import board_mix
from minigo.errors import InputError

_END_GROWTH = {"trunk_layers", "conv_width"}
_FIX_KOMI = {"komi", "komi_stddev"}
_ENDS = ("minutes", "iterations")


@dataclasses.dataclass(frozen=True)
class Sources:
    """What has a say, weakest first. Texts are unparsed, and an empty one means the default.

    The preset comes after `defaults`, and what the given flags imply comes just before `given`.
    In a run that goes on they imply nothing: there a flag changes only what it names.
    """

    command: str
    names: tuple[str, ...]  # the flags that the command takes
    defaults: Mapping[str, Any]  # the command's own
    stored: Mapping[str, str] | None = None  # of a run that goes on; they replace the preset
    inherited: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of a run that is fed
    given: Mapping[str, str] = dataclasses.field(default_factory=dict)
    exact: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # values, not texts
    stored_readouts: StageReadouts = StageReadouts()  # noqa: RUF009 (a tuple)


@dataclasses.dataclass(frozen=True)
class Resolved:
    """Read-only mappings by flag name."""

    values: Mapping[str, Any]
    lines: Mapping[str, str]  # as in a flag file, for the flags that have a value
    given: Mapping[str, str]  # what the user chose this time, a new preset for a run included
    stage_readouts: StageReadouts


def resolve(sources: Sources) -> Resolved:
    """Raises an InputError that names the flag if a value is wrong."""
    registry = definitions.new_registry()
    for name, value in sources.defaults.items():
        registry.set_default(name, value)
    _assign(registry, sources.given)  # Checks the preset's name before it is used.
    preset_file = definitions.PRESETS[str(registry["preset"].value)]
    preset = Parser(registry, sources.command, sources.names).flag_file(preset_file)

    given, base, implied = dict(sources.given), preset, _implied(sources.given)
    if sources.stored is not None:
        base, implied = dict(sources.stored), {}
        if "preset" in given and registry["preset"].value != base.get("preset"):
            given = {**_for_a_stored_run(preset), **given}
        if any(name in given for name in _ENDS):  # A new end replaces the old one, of either kind.
            base.update(dict.fromkeys(_ENDS, "0"))
    _assign(registry, {**base, **sources.inherited, **implied, **given})
    for name, value in sources.exact.items():
        registry[name].value = value

    taken = [registry[name] for name in sources.names]
    lines = {flag.name: flag.serialize() for flag in taken if flag.value is not None}
    return Resolved(
        values=types.MappingProxyType({flag.name: flag.value for flag in taken}),
        lines=types.MappingProxyType(lines),
        given=types.MappingProxyType(given),
        stage_readouts=_stage_readouts(sources, base, given, registry),
    )


def value_of(name: str, text: str | None) -> Any:
    """What one flag's text means: the default if there is none, and the text if it is wrong."""
    flag = _shared_registry()[name]
    try:
        return flag.parser.parse(text) if text else flag.default
    except (ValueError, flags.Error):
        return text


@functools.lru_cache(maxsize=None)
def _shared_registry() -> flags.FlagValues:
    """Nothing is ever assigned in this one."""
    return definitions.new_registry()


def _for_a_stored_run(preset: Mapping[str, str]) -> dict[str, str]:
    """A preset's symmetric network and its first, smaller boards are for a run from zero."""
    kept = dict(flag for flag in preset.items() if flag != ("architecture", "symmetric"))
    if "board_sizes" in kept:
        kept["board_sizes"] = board_mix.only_last(kept["board_sizes"])
    return kept


def _stage_readouts(
    sources: Sources, base: Mapping[str, str], given: Mapping[str, str], registry: flags.FlagValues
) -> StageReadouts:
    before, grow = sources.stored_readouts, registry["grow"].value
    if grow == "none":
        return StageReadouts()
    if "grow" in given and (sources.stored is None or grow != base.get("grow")):
        return before._replace(is_fixed=False)  # New stages bring their own readouts.
    readouts: Any = registry["num_readouts"].value
    earlier = value_of("num_readouts", base.get("num_readouts"))
    is_same_command_again = "grow" in given and readouts == earlier
    if "num_readouts" not in given or is_same_command_again:
        return before
    return before.fixed(earlier if isinstance(earlier, int) else readouts)


def _implied(given: Mapping[str, str]) -> dict[str, str]:
    implied = from_minigo.implied(given)
    if given.keys() & _END_GROWTH:
        implied["grow"] = "none"
    if "board_size" in given:
        implied["board_sizes"] = board_mix.NONE
    if given.keys() & _FIX_KOMI:
        implied["fair_komi"] = "false"
    return implied


def _assign(registry: flags.FlagValues, texts: Mapping[str, str]) -> None:
    try:
        for name, text in texts.items():
            if text:
                registry[name].parse(text)
            else:
                registry[name].unparse()
        registry.validate_all_flags()
    except flags.Error as error:
        raise InputError(f"wrong {error}") from None
