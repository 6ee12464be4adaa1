"""Fits the flags of `minigo loop` to what is there already: a stored run, or --init_from."""

import dataclasses
import os
from typing import Any

from dual_net import checkpoint
from flags import configs
from flags.settings import Settings
from minigo import board_mix, board_weights, model_file
from minigo.architecture import NetworkConfig
from minigo.config import PUCT_FIELDS
from minigo.errors import InputError
from minigo.model_file import Model
from rl_loop import console, stages
from rl_loop.config import LoopConfig
from rl_loop.run import events
from rl_loop.run.events import Changes
from rl_loop.run.run_directory import RunDirectory

_GROWING = ("trunk_layers", "conv_width")
_NOT_STORED = ("base_dir", "json", "profile", "dump_graph", "run_eagerly")


def fitted(settings: Settings, run: RunDirectory) -> tuple[Settings, Model | None]:
    """The flags to go on with, and the model: the run's newest, or else that of --init_from."""
    has_flags = run.has_flags()
    if has_flags:
        settings = settings.continuing(run.flags)
    if run.newest_generation() is not None:
        if not has_flags:
            settings = _without_stored_flags(settings, run)
        _require_same_start(settings, run)
        model = model_file.load(run.models)
        return _adopting_run(settings, run, model), model
    settings = _on_a_played_board(settings)
    if settings.init_from or settings.architecture == "minigo":
        settings = without_first_boards(settings)
    if path := settings.path("init_from"):
        model, owner = model_file.load(path), f"the model {path}"
        on_board = settings.given("board_size") or settings.given("preset")
        on_board = on_board or settings.board_sizes != board_mix.NONE
        network = model.config.on_board(settings.board_size) if on_board else model.config
        configs.custom(settings, network, owner)  # Refuses a custom trunk without its file.
        settings = settings.adopting(network, owner)
        if not settings.given("grow"):
            left = stages.starting_at(network, stages.parse(settings.grow))
            settings = settings.with_values(grow=stages.as_text(left))
        return settings, Model(
            network,
            board_weights.with_plain_names_for(model.weights, network.board_size),
            model.step,
        )
    return settings, None


def without_first_boards(settings: Settings) -> Settings:
    """A preset's small boards are for a network that starts from zero, and is sure to fit them."""
    if settings.given("board_sizes") or settings.stored:
        return settings
    return settings.with_values(board_sizes=board_mix.only_last(settings.board_sizes))


def _on_a_played_board(settings: Settings) -> Settings:
    """A new run's --board_size, on which its main rating is, must be among its last boards."""
    mixes = board_mix.parse(settings.board_sizes)
    if not mixes or settings.board_size in mixes[-1].sizes:
        return settings
    if settings.given("board_size"):
        raise InputError(
            f"--board_size={settings.board_size}{settings.board_size_note()} is not among the last "
            f"--board_sizes, {mixes[-1]}; drop it, or add it there"
        )
    return settings.with_values(
        board_size=board_mix.main_size(mixes[-1].sizes, settings.board_size)
    )


def _without_stored_flags(settings: Settings, run: RunDirectory) -> Settings:
    """Growing cannot be undone, so the default preset's stages must not take over unasked."""
    console.warn(f"{run.flags} is missing, so flags that are not given take their defaults")
    is_asked = settings.given("grow") or settings.given("preset")
    return settings if is_asked else settings.with_values(grow="none")


def _require_same_start(settings: Settings, run: RunDirectory) -> None:
    """The run's own first command must still continue it."""
    if not (settings.given("init_from") and settings.stored):
        return
    given, first = settings.init_from, settings.stored.get("init_from")
    if first is None or _real_path(given) != _real_path(first):
        raise InputError(
            f"--init_from={given} is for a new run, and {run.root} has begun; pick another "
            "--base_dir, or go back to one of its generations with `minigo rollback`"
        )


def _real_path(name: str) -> str:
    return os.path.realpath(os.path.expanduser(name))


def _adopting_run(settings: Settings, run: RunDirectory, newest: Model) -> Settings:
    """The flags keep the sizes that they had before the network grew."""
    owner = f"the run in {run.root}"
    configs.custom(settings, newest.config, owner)
    stored = checkpoint.load(run.work_dir)
    true = stored.model.config if stored else newest.config
    first_sizes: Any = {
        name: int(settings.stored[name])
        for name in _GROWING
        if settings.stored.get(name, "").isdecimal()
    }
    # Either size may be named. Where neither is, the refusal tells the true one.
    named = {name: size for name, size in first_sizes.items() if getattr(settings, name) == size}
    return settings.adopting(dataclasses.replace(true, **named), owner).with_values(**first_sizes)


def on_true_network(config: LoopConfig, network: NetworkConfig) -> LoopConfig:
    """Only stages make a network grow. The sizes in a run's flags never do."""
    sizes = {name: getattr(network, name) for name in _GROWING}
    return dataclasses.replace(config, network=dataclasses.replace(config.network, **sizes))


def warn_of_unused_flags(settings: Settings) -> None:
    if settings.search != "puct":
        for name in filter(settings.given, PUCT_FIELDS):
            console.warn(f"--{name} does nothing without --search=puct")
    if settings.given("window_size") and not settings.use_bt:
        console.warn(
            "--window_size counts games in Bigtable, and does nothing here; --window_scale sizes "
            "the replay window"
        )


def store(settings: Settings, config: LoopConfig, run: RunDirectory) -> Changes:
    """Writes the run's flags, and says and returns which of them differ from its last start's."""
    exact = settings.with_values(  # Paths that hold from any folder.
        anchor=config.rating.anchors or None, custom=config.custom and config.custom.path
    )
    last = next(filter(run.is_flag_file, (run.last_flags, run.flags)), None)
    found = exact.changes_from(last)
    changes = {name: values for name, values in found.items() if name not in _NOT_STORED}
    run.write_flags(exact.as_flag_file(leave_out=_NOT_STORED))
    if last:
        for phrase in events.describe(changes):
            console.say(f"Changed: {phrase}")
    return changes


def say_stages(settings: Settings, config: LoopConfig) -> None:
    sizes = [f"--{name}" for name in _GROWING if settings.given(name)]
    if config.board_mixes:
        console.say(stages.describe_boards(config))
    if config.stages:
        console.say(stages.describe(config))
    elif sizes and not settings.stored and not settings.given("grow"):
        console.say(f"With {' and '.join(sizes)} the network keeps its size; --grow adds stages.")
    elif settings.given("init_from") and not settings.stored and not settings.given("grow"):
        console.say("The preset has no larger stage for this model; --grow adds some.")
