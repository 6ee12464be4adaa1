"""Learns from zero: self-play, train, evaluate, repeat.

The same command continues a run with its stored flags; flags given again override them.
"""

import dataclasses
from typing import Any

from dual_net.config import DeviceConfig, SummaryConfig, TrainingConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import model_file, resignation, warmup
from minigo.architecture import NetworkConfig
from minigo.config import MatchConfig, SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.model_file import Model
from minigo.search import batch
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from rl_loop import console, hardware, loop, signals, stages
from rl_loop.config import LoopConfig, RatingConfig, Stage, StorageConfig, available_cores
from rl_loop.evaluation import anchors
from rl_loop.report import verdict
from rl_loop.run import game_source
from rl_loop.run.run_directory import RunDirectory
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
    "init_from",
    "workers",
    "use_gpu",
    "ray_address",
    "anchor",
    "custom",
    "seed",
)
_GROWING = ("trunk_layers", "conv_width")
_NOT_STORED = ("base_dir", "json", "profile", "dump_graph", "run_eagerly")


def run(settings: Settings, tells_verdict: bool = True) -> dict[str, Any]:
    directory = RunDirectory(settings.required_path("base_dir"))
    directory.has_flags()  # Leaves no trace in a folder that is not ours.
    with directory.exclusive():
        settings, start = _taking_on_network(settings, directory)
        config = build_config(settings)
        if config.bigtable:
            game_source.require_fit(config.bigtable, Shape.of(config.network))
        setup = trainers.TrainingSetup(directory, config)
        setup.require_fit(start)
        if setup.code.trunk and config.stages:
            if settings.given("grow"):
                raise InputError("a network with a custom trunk cannot grow; drop --grow")
            settings = settings.with_values(grow="none")
            config = dataclasses.replace(config, stages=())
        with ray_cluster.connected(config.ray, settings.workers):
            if settings.workers is None:
                workers = launch.default_count(config.gpus, config.ray)
                config = dataclasses.replace(config, workers=workers)
            directory.write_flags(_flags_to_store(settings, config))
            if start and directory.newest_generation() is None:
                model_file.save(start, directory.model(0))
            warmup.compile_kernels(console.note)
            with signals.deferred() as should_stop:
                state, history = loop.run_loop(directory, config, should_stop, setup)
    if tells_verdict:
        verdict.tell(directory, config, state, history)
    result: dict[str, Any] = {**state.totals(), "model": str(directory.model(state.generation))}
    if history and (last := history[-1])["matches"]:
        result.update(elo=last["elo"], elo_low=last["elo_low"], elo_high=last["elo_high"])
    return result


def _taking_on_network(
    settings: Settings, directory: RunDirectory
) -> tuple[Settings, Model | None]:
    """The flags as they fit the run's newest model, or else that of --init_from; and that model."""
    if directory.has_flags():
        settings = settings.continuing(directory.flags)
    if directory.newest_generation() is not None:
        model, owner = model_file.load(directory.models), f"the run in {directory.root}"
        # The flags keep the sizes that they had before the network grew.
        stored = settings.stored
        sizes: Any = {name: int(stored[name]) for name in _GROWING if name in stored}
        network = dataclasses.replace(model.config, **sizes)
    elif path := settings.path("init_from"):
        model, owner = model_file.load(path), f"the model {path}"
        on_board = settings.given("board_size") or settings.given("preset")
        network = model.config.on_board(settings.board_size) if on_board else model.config
        model = Model(network, model.weights, model.step)
    else:
        return settings, None
    configs.custom(settings, network, owner)  # Refuses a custom trunk without its file.
    return settings.adopting(network, owner), model


def _flags_to_store(settings: Settings, config: LoopConfig) -> str:
    """With paths that hold from any folder."""
    exact = settings.with_values(
        anchor=config.rating.anchors or None, custom=config.custom and config.custom.path
    )
    return exact.as_flag_file(leave_out=_NOT_STORED)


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
    most = max([search.num_readouts, *(stage.num_readouts for stage in plan)])
    deepest = dataclasses.replace(search, num_readouts=most)
    batch.require_room(deepest, settings.board_size, settings.parallel_games)
    device = settings.build(DeviceConfig)
    gpus = hardware.playing_gpus(device)
    return settings.build(
        LoopConfig,
        device=device,
        gpus=gpus,
        summaries=settings.build(SummaryConfig),
        dump_graph=settings.path("dump_graph"),
        network=settings.build(NetworkConfig),
        search=search,
        selfplay=settings.build(SelfPlayConfig),
        # Training costs about as much as playing, and loses efficiency with each added thread.
        training=configs.training(
            settings, train_threads=settings.train_threads or max(1, available_cores() // 2)
        ),
        window=settings.build(WindowConfig),
        rating=_rating(settings, search),
        bigtable=configs.bigtable(settings),
        ray=launch.ray_config(settings, device, settings.workers),
        storage=settings.build(StorageConfig),
        stages=plan,
        custom=configs.custom(settings),
    )
