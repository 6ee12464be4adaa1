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
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.model_file import Model
from minigo.search import batch
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from rl_loop import (
    anchors,
    console,
    game_source,
    hardware,
    loop,
    signals,
    stages,
    trainers,
    verdict,
)
from rl_loop.config import (
    LoopConfig,
    MatchConfig,
    RatingConfig,
    Stage,
    StorageConfig,
    available_cores,
)
from rl_loop.run_directory import RunDirectory
from rl_loop.workers import launch, ray_cluster

ARGUMENTS = ""
FLAGS = (
    *("base_dir", "minutes", "iterations", "workers", "games_per_generation", "sample_reuse"),
    *("init_from", "grow", *fields_of(NetworkConfig, SearchConfig, SelfPlayConfig)),
    *("holdout_pct", "games_per_shard", "sgf_every", "stall_seconds"),
    *fields_of(TrainingConfig, WindowConfig, MatchConfig),
    *("num_eval_readouts", "eval_share", "gating_win_rate", "anchor", "gtp_timeout"),
    *fields_of(DeviceConfig, SummaryConfig),
    *("trainer_python", "selfplay_threads", "dump_graph", "false_resign_pct"),
    *(*configs.TABLE_FLAGS, "window_size", *launch.RAY_FLAGS, *fields_of(StorageConfig)),
)
_GROWING = ("trunk_layers", "conv_width")
_NOT_STORED = ("base_dir", "json", "profile", "dump_graph", "run_eagerly")


def run(settings: Settings, tells_verdict: bool = True) -> dict[str, Any]:
    directory = RunDirectory(settings.required_path("base_dir"))
    directory.has_flags()  # Leaves no trace in a folder that is not ours.
    with directory.exclusive():
        first_model = _take_on_network(settings, directory)
        config = build_config(settings)
        if config.bigtable:
            game_source.require_fit(config.bigtable, Shape.of(config.network))
        setup = trainers.Setup(directory, config)
        with ray_cluster.connected(config.ray, settings.workers):
            if settings.workers is None:
                workers = launch.default_count(config.gpus, config.ray)
                config = dataclasses.replace(config, workers=workers)
            directory.write_flags(settings.as_flag_file(leave_out=_NOT_STORED))
            if first_model:
                model_file.save(first_model, directory.model(0))
            warmup.compile_kernels(console.note)
            with signals.deferred() as should_stop:
                state, history = loop.run_loop(directory, config, should_stop, setup)
    if tells_verdict:
        verdict.tell(directory, config, state, history)
    result = {**state.totals(), "model": str(directory.model(state.generation))}
    rated = [line for line in history[-1:] if line["matches"]]
    return result | {key: line[key] for line in rated for key in ("elo", "elo_low", "elo_high")}


def _take_on_network(settings: Settings, directory: RunDirectory) -> Model | None:
    """Fits the flags to the stored run, or else returns the model that --init_from names."""
    stored = settings.continue_from(directory.flags) if directory.has_flags() else {}
    if directory.newest_generation() is not None:
        # The flags keep the sizes that they had before the network grew.
        sizes: Any = {name: int(stored[name]) for name in _GROWING if name in stored}
        network = dataclasses.replace(model_file.load(directory.models).config, **sizes)
        settings.adopt(network, f"the run in {directory.root}")
    elif path := settings.path("init_from"):
        model = model_file.load(path)
        on_board = settings.given("board_size") or settings.given("preset")
        network = model.config.on_board(settings.board_size) if on_board else model.config
        settings.adopt(network, f"the model {path}")
        return Model(network, model.weights, model.step)
    return None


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
    names = anchors.settled(settings.anchor or (), config)
    settings.resolve("anchor", names or None)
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
    )
