"""Learns from zero: self-play, train, evaluate, repeat.

The same command continues a run with its stored flags; a flag that is given changes only itself.
"""

import dataclasses
from typing import Any, NamedTuple

from dual_net.config import DeviceConfig, SummaryConfig, TrainingConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import board_mix, files, mixed_selfplay, model_file, resignation, warmup
from minigo.architecture import NetworkConfig
from minigo.config import MatchConfig, SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.model_file import Model
from minigo.search import batch
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from rl_loop import console, hardware, loop, signals, stages
from rl_loop.commands import loop_settings
from rl_loop.config import LoopConfig, RatingConfig, Stage, StorageConfig, available_cores
from rl_loop.evaluation import anchors
from rl_loop.report import strength, verdict
from rl_loop.run import game_source, log, repair, rollback
from rl_loop.run.heartbeat import Heartbeat
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.training import trainers
from rl_loop.workers import launch, ray_cluster

ARGUMENTS = ""
FLAGS = (
    "base_dir",
    "minutes",
    "iterations",
    "workers",
    "games_per_generation",
    "sample_reuse",
    "init_from",
    "custom",
    "grow",
    "board_sizes",
    *fields_of(NetworkConfig, SearchConfig, SelfPlayConfig),
    "holdout_pct",
    "games_per_shard",
    "sgf_every",
    "stall_seconds",
    *fields_of(TrainingConfig, WindowConfig, MatchConfig),
    "num_eval_readouts",
    "eval_share",
    "gating_win_rate",
    "anchor",
    "gtp_timeout",
    *fields_of(DeviceConfig, SummaryConfig),
    "trainer_python",
    "selfplay_threads",
    "dump_graph",
    "false_resign_pct",
    *configs.TABLE_FLAGS,
    "window_size",
    *launch.RAY_FLAGS,
    *fields_of(StorageConfig),
)
MAIN_FLAGS = (
    "base_dir",
    "minutes",
    "iterations",
    "preset",
    "board_size",
    "board_sizes",
    "init_from",
    "workers",
    "use_gpu",
    "ray_address",
    "anchor",
    "custom",
    "seed",
)


def run(settings: Settings, tells_verdict: bool = True) -> dict[str, Any]:
    directory = RunDirectory(settings.required_path("base_dir"))
    if not directory.is_flag_file(directory.last_flags):
        directory.has_flags()  # Leaves no trace in a folder that is not ours.
    with directory.exclusive(), log.kept(directory) as run_log, files.staying_in(directory.root):
        rollback.finish(directory)
        repair.mend(directory)
        prepared = _prepare(settings, directory)
        with ray_cluster.connected(prepared.config.ray, prepared.settings.workers):
            run_log.open()
            config, state, history = _learn(prepared, directory)
        if tells_verdict:
            verdict.tell(directory, config, state, history)
    result: dict[str, Any] = {**state.totals(), "model": str(directory.model(state.generation))}
    if history and history[-1]["matches"]:
        result |= strength.facts(history)
    return result


class _Prepared(NamedTuple):
    """A start that has passed every check."""

    settings: Settings
    config: LoopConfig
    setup: trainers.TrainingSetup
    model: Model | None  # the run's newest, or that of --init_from


def _prepare(settings: Settings, directory: RunDirectory) -> _Prepared:
    settings, model = loop_settings.fitted(settings, directory)
    config = build_config(settings)
    if model:
        config = loop_settings.on_true_network(config, model.config)
    if config.bigtable:
        game_source.require_fit(config.bigtable, Shape.of(config.network), bool(config.board_mixes))
    setup = trainers.TrainingSetup(directory, config)
    setup.require_fit(model)
    if setup.code.trunk:
        settings, config = _for_a_custom_trunk(settings, config, setup)
    loop_settings.warn_of_unused_flags(settings)
    return _Prepared(settings, config, setup, model)


def _for_a_custom_trunk(
    settings: Settings, config: LoopConfig, setup: trainers.TrainingSetup
) -> tuple[Settings, LoopConfig]:
    """It skips a preset's first boards and its stages, and must fit the boards that remain."""
    settings = loop_settings.without_first_boards(settings)
    config = dataclasses.replace(config, board_mixes=board_mix.parse(settings.board_sizes))
    setup.require_boards(board_mix.all_sizes(config.board_mixes))
    if not config.stages:
        return settings, config
    if settings.given("grow"):
        raise InputError("a network with a custom trunk cannot grow; drop --grow")
    return settings.with_values(grow="none"), dataclasses.replace(config, stages=())


def _learn(
    prepared: _Prepared, directory: RunDirectory
) -> tuple[LoopConfig, LoopState, list[Metrics]]:
    settings, config, setup, model = prepared
    if settings.workers is None:
        config = dataclasses.replace(config, workers=launch.default_count(config.gpus, config.ray))
    changes = loop_settings.store(settings, config, directory)
    if model and directory.newest_generation() is None:
        model_file.save(model, directory.model(0))
        console.say(f"Starting from {settings.init_from}, at step {model.step:,}.")
    loop_settings.say_stages(settings, config)
    with Heartbeat(directory) as heartbeat:
        ongoing = loop.resume(directory, config, heartbeat, changes)
        warmup.compile_kernels(console.note, parts=setup.kernel_parts(), meanwhile=setup.open)
        with signals.deferred() as should_stop:
            loop.run_stages(ongoing, config, setup, should_stop)
    return config, ongoing.state, ongoing.history


def _stages(settings: Settings) -> tuple[Stage, ...]:
    parsed = stages.parse(settings.grow)
    if parsed and settings.architecture == "minigo":
        if settings.given("grow"):
            raise InputError("a network of Minigo's architecture cannot grow; drop --grow")
        return ()
    return parsed


def _rating(settings: Settings, search: SearchConfig) -> RatingConfig:
    # A young network misjudges its games, so matches are played out.
    search = dataclasses.replace(
        search, num_readouts=settings.num_eval_readouts, resign_threshold=resignation.NEVER
    )
    config = settings.build(
        RatingConfig, match=settings.build(MatchConfig), search=search, anchors=()
    )
    if settings.anchor and not config.eval_share:
        raise InputError(
            "--anchor plays within --eval_share, which is 0; raise it, or give --anchor="
        )
    names = anchors.settled(settings.anchor or (), config, has_custom=bool(settings.custom))
    return dataclasses.replace(config, anchors=names)


def build_config(settings: Settings) -> LoopConfig:
    if settings.holdout_pct > 0.5:
        raise InputError("--holdout_pct above 0.5 starves training; it is a fraction, such as 0.05")
    search = settings.build(SearchConfig)
    plan = _stages(settings)
    own = [] if settings.stage_readouts.is_fixed else [stage.num_readouts for stage in plan]
    deepest = dataclasses.replace(search, num_readouts=max([search.num_readouts, *own]))
    network, selfplay = settings.build(NetworkConfig), settings.build(SelfPlayConfig)
    mixes = board_mix.parse(settings.board_sizes)
    for size in board_mix.all_sizes(mixes) or [network.board_size]:
        network.on_board(size)  # Refuses a board that its weights do not fit.
        batch.require_room(deepest, size, mixed_selfplay.on_board(selfplay, size).parallel_games)
    device = settings.build(DeviceConfig)
    gpus = hardware.playing_gpus(device)
    return settings.build(
        LoopConfig,
        device=device,
        gpus=gpus,
        summaries=settings.build(SummaryConfig),
        dump_graph=settings.path("dump_graph"),
        network=network,
        search=search,
        selfplay=selfplay,
        # Training costs about as much as playing, and loses efficiency with each added thread.
        training=configs.training(
            settings, train_threads=settings.train_threads or max(1, available_cores() // 2)
        ),
        catch_up_threads=settings.train_threads or available_cores(),
        window=settings.build(WindowConfig),
        rating=_rating(settings, search),
        bigtable=configs.bigtable(settings),
        ray=launch.ray_config(settings, device, settings.workers),
        storage=settings.build(StorageConfig),
        stages=plan,
        board_mixes=mixes,
        stage_mix=None,
        custom=configs.custom(settings),
    )
