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
from minigo.search import batch
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from rl_loop import console, game_source, hardware, loop, signals, trainers, verdict
from rl_loop.config import LoopConfig, MatchConfig, RatingConfig, StorageConfig, available_cores
from rl_loop.run_directory import RunDirectory
from rl_loop.workers import launch, ray_cluster

ARGUMENTS = ""
FLAGS = (
    *("base_dir", "minutes", "iterations", "workers", "games_per_generation", "sample_reuse"),
    *fields_of(NetworkConfig, SearchConfig, SelfPlayConfig),
    *("holdout_pct", "games_per_shard", "sgf_every"),
    *fields_of(TrainingConfig, WindowConfig, MatchConfig),
    *("num_eval_readouts", "eval_share", "gating_win_rate"),
    *fields_of(DeviceConfig, SummaryConfig),
    *("trainer_python", "selfplay_threads", "dump_graph", "false_resign_pct"),
    *(*configs.TABLE_FLAGS, "window_size", *launch.RAY_FLAGS, *fields_of(StorageConfig)),
)
_NOT_STORED = ("base_dir", "json", "profile", "dump_graph", "run_eagerly")


def run(settings: Settings) -> dict[str, Any]:
    directory = RunDirectory(settings.required_path("base_dir"))
    directory.has_flags()  # Leaves no trace in a folder that is not ours.
    with directory.exclusive():
        if directory.has_flags():
            settings.continue_from(directory.flags)
        if directory.newest_generation() is not None:
            settings.adopt(model_file.load(directory.models).config, f"the run in {directory.root}")
        config = _config(settings)
        if config.bigtable:
            game_source.require_fit(config.bigtable, Shape.of(config.network))
        setup = trainers.Setup(directory, config)
        with ray_cluster.connected(config.ray, settings.workers):
            if settings.workers is None:
                workers = launch.default_count(config.gpus, config.ray)
                config = dataclasses.replace(config, workers=workers)
            directory.write_flags(settings.as_flag_file(leave_out=_NOT_STORED))
            warmup.compile_kernels(console.note)
            with signals.deferred() as should_stop:
                state, history = loop.run_loop(directory, config, should_stop, setup)
    verdict.tell(directory, config, state, history)
    result = {**state.totals(), "model": str(directory.model(state.generation))}
    rated = [line for line in history[-1:] if line["matches"]]
    return result | {key: line[key] for line in rated for key in ("elo", "elo_low", "elo_high")}


def _config(settings: Settings) -> LoopConfig:
    if settings.holdout_pct > 0.5:
        raise InputError("--holdout_pct above 0.5 starves training; it is a fraction, such as 0.05")
    search = settings.build(SearchConfig)
    batch.require_room(search, settings.board_size, settings.parallel_games)
    # A young network misjudges its games, so matches are played out.
    match_search = dataclasses.replace(
        search, num_readouts=settings.num_eval_readouts, resign_threshold=resignation.NEVER
    )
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
        rating=settings.build(RatingConfig, match=settings.build(MatchConfig), search=match_search),
        bigtable=configs.bigtable(settings),
        ray=launch.ray_config(settings, device, settings.workers),
        storage=settings.build(StorageConfig),
    )
