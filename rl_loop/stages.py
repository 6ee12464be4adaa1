"""A run's stages. `--grow` enlarges the network and its search; `--board_sizes` shifts boards."""

import dataclasses
import re
from collections.abc import Sequence

from dual_net import checkpoint
from dual_net.checkpoint import Checkpoint
from minigo import board_mix, growth, model_file
from minigo.architecture import LIMITS, NetworkConfig
from minigo.errors import InputError
from rl_loop.config import LoopConfig, Stage
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState

_LIMITS = {
    "blocks": LIMITS["trunk_layers"],
    "channels": LIMITS["conv_width"],
    "readouts": (1, 10_000),
}


def parse(text: str) -> tuple[Stage, ...]:
    """Reads `none`, or GAMES:BLOCKSxCHANNELS:READOUTS with commas between several."""
    stages: list[Stage] = []
    for word in () if text == "none" else map(str.strip, text.split(",")):
        match = re.fullmatch(r"(\d{1,12}):(\d{1,9})x(\d{1,9}):(\d{1,9})", word, re.ASCII)
        if match is None:
            raise InputError(
                f"--grow has {word[:40]!r}; write GAMES:BLOCKSxCHANNELS:READOUTS, as in "
                "9000:6x48:32, or none"
            )
        stage = Stage(*map(int, match.groups()))
        for value, (name, (low, high)) in zip(stage[1:], _LIMITS.items(), strict=True):
            if not low <= value <= high:
                raise InputError(f"--grow has {value} {name}, which is not from {low} to {high}")
        if stages and any(now < before for now, before in zip(stage, stages[-1], strict=True)):
            raise InputError(f"--grow has {word} after a later or larger stage")
        stages.append(stage)
    return tuple(stages)


def as_text(stages: Sequence[Stage]) -> str:
    """The reverse of `parse`."""
    return ",".join("{}:{}x{}:{}".format(*stage) for stage in stages) or "none"


def starting_at(network: NetworkConfig, stages: Sequence[Stage]) -> list[Stage]:
    """The stages that would in no way shrink the network. One of its own size begins at once."""
    blocks, channels = network.trunk_layers, network.conv_width
    left = [x for x in stages if x.trunk_layers >= blocks and x.conv_width >= channels]
    if left and (left[0].trunk_layers, left[0].conv_width) == (blocks, channels):
        left[0] = left[0]._replace(games=0)
    return left


def describe(config: LoopConfig) -> str:
    """A run's stages, in a line for its log."""
    is_fixed = config.stage_readouts.is_fixed
    parts = [
        f"{stage.trunk_layers}x{stage.conv_width}"
        + ("" if is_fixed else f" with {stage.num_readouts} readouts")
        + f" from {stage.games:,} games"
        for stage in config.stages
    ]
    readouts = (
        f" By --num_readouts all of them search {config.search.num_readouts} readouts, instead of "
        "their own; a new --grow lifts that."
    )
    return f"Stages: {', '.join(parts)}.{readouts if is_fixed else ''}"


def describe_boards(config: LoopConfig) -> str:
    """A run's mixes of boards, in a line for its log."""
    parts = [
        mix.describe() + (f" from {mix.games:,} games" if mix.games else "")
        for mix in config.board_mixes
    ]
    return f"Boards, by their share of the compute: {'; '.join(parts)}."


def now(config: LoopConfig, state: LoopState) -> LoopConfig:
    """The settings that apply. They change only when a generation closes."""
    mix = board_mix.reached(config.board_mixes, state.tallies_then.get("games", 0))
    staged = planned(config, reached(config, state))
    return dataclasses.replace(staged, stage_mix=mix)


def count_begun(config: LoopConfig, state: LoopState) -> int:
    """How many stages and mixes have begun."""
    starts = [each.games for each in config.stages] + [each.games for each in config.board_mixes]
    return sum(games <= state.tallies_then.get("games", 0) for games in starts)


def reached(config: LoopConfig, state: LoopState) -> Stage | None:
    """The stage that applies. It changes only when a generation closes."""
    games = state.tallies_then.get("games", 0)
    return next((stage for stage in reversed(config.stages) if stage.games <= games), None)


def planned(config: LoopConfig, stage: Stage | None) -> LoopConfig:
    """The settings in a stage. Reuse follows its readouts, so training keeps its share of time."""
    if stage is None:
        return config
    given, rule = config.search.num_readouts, config.stage_readouts
    readouts = given if rule.is_fixed else stage.num_readouts
    return dataclasses.replace(
        config,
        network=dataclasses.replace(
            config.network, trunk_layers=stage.trunk_layers, conv_width=stage.conv_width
        ),
        search=dataclasses.replace(config.search, num_readouts=readouts),
        sample_reuse=config.sample_reuse * stage.num_readouts / (rule.reuse_readouts or given),
    )


def enter(run: RunDirectory, config: LoopConfig) -> LoopConfig:
    """Grows the stored network to the `planned` one. It never shrinks, so returns what it is."""
    stored = checkpoint.load(run.work_dir) or Checkpoint(model_file.load(run.models))
    wanted = config.network
    model = growth.grown(stored.model, wanted.trunk_layers, wanted.conv_width, config.seed or None)
    if model is not stored.model:
        checkpoint.save(Checkpoint(model, notes=stored.notes), run.work_dir)
    return dataclasses.replace(config, network=model.config.on_board(wanted.board_size))
