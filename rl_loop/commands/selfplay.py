"""Plays a model against itself, and writes training records and SGF files.

With --run_forever and a run directory as --load_file, it feeds that run: it follows the run's
weights, plays by its flags, and writes into its folders or its table.
"""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

from dual_net.config import DeviceConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import board_mix, files, mixed_selfplay, model_file, resignation, warmup
from minigo.architecture import NetworkConfig
from minigo.board_mix import BoardMix
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.search import batch
from preprocessing.schema import Shape
from rl_loop import console, hardware, signals
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.run import game_source
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers import launch, ray_cluster
from rl_loop.workers.config import ProducerConfig

_FOLDERS = ("selfplay_dir", "holdout_dir", "sgf_dir")
_RUN_FLAGS = (
    "holdout_pct",
    "games_per_shard",
    "sgf_every",
    *configs.TABLE_FLAGS,
    *fields_of(SearchConfig, SelfPlayConfig),
)

ARGUMENTS = ""
FLAGS = (
    "load_file",
    *_FOLDERS,
    "num_games",
    "run_forever",
    "workers",
    "board_sizes",
    *_RUN_FLAGS,
    "selfplay_threads",
    "verbose",
    "custom",
    *hardware.PLAYING_FLAGS,
    *launch.RAY_FLAGS,
)
MAIN_FLAGS = (
    "load_file",
    "num_games",
    "run_forever",
    "selfplay_dir",
    "holdout_dir",
    "sgf_dir",
    "num_readouts",
    "workers",
    "use_gpu",
    "custom",
    "preset",
    "json",
)
DEFAULTS = {"sgf_every": 1}


def run(settings: Settings) -> dict[str, Any]:
    device = settings.build_some(DeviceConfig, hardware.PLAYING_FLAGS)
    cluster = launch.ray_config(settings, device, settings.workers)
    gpus = [] if cluster else hardware.playing_gpus(device)
    order = _order(settings, gpus)
    warmup.compile_kernels(console.note)
    with (
        files.staying_in(Path(order.run_dir)) if order.run_dir else contextlib.nullcontext(),
        ray_cluster.connected(cluster, settings.workers),
        signals.deferred() as should_stop,
    ):
        orders = _shared_out(order, settings.workers or launch.default_count(gpus, cluster))
        with (
            launch.start(orders, gpus, cluster) as workers,
            console.progress_bar(order.num_games, not settings.verbose, unit=" games") as bar,
        ):
            while not should_stop() and workers.check():
                time.sleep(0.05)
                bar.update(workers.output().games - bar.n)
    output = workers.output()
    console.say(
        f"Played {console.counted(output.games, 'game')} and wrote "
        f"{console.counted(output.positions, 'position')} in "
        f"{output.seconds:.1f} s ({output.evaluations / max(output.seconds, 1e-9):,.0f} "
        f"evaluations a second). Workers: {workers}."
    )
    if order.search.resign_threshold > resignation.NEVER:
        console.say(
            f"{output.resigned:,} ended by resignation. In {output.false_resignations:,} of the "
            f"{output.played_out:,} that were played out, the winner would have resigned."
        )
    if output.games < (order.num_games or 0):
        raise KeyboardInterrupt
    return dataclasses.asdict(output)


def _order(settings: Settings, gpus: list[DeviceConfig]) -> ProducerConfig:
    """For one worker that plays all the games."""
    source, forever = settings.required_path("load_file"), settings.run_forever
    if forever and settings.given("num_games"):
        raise InputError("--run_forever and --num_games exclude each other; give one")
    if settings.workers == 0:
        raise InputError("--workers=0 leaves nobody to play; give 1 or more")
    path = model_file.resolve(source)
    model = model_file.load(path)
    network = settings.on_given_board(model.config)
    console.warn_of_network_flags(settings.differences(network), path)
    custom = configs.custom(settings, network, path)
    if network.custom_trunk:  # A file that does not fit is refused here, and not by each worker.
        make_evaluator = EvaluatorFactory(
            gpus[0] if gpus else None,
            custom,
            keras_backend=settings.keras_backend,
            announce=console.say,
        )
        make_evaluator(dataclasses.replace(model, config=network))
    fed = RunDirectory(source)
    feeds_a_run = forever and source.is_dir() and fed.has_flags()
    if feeds_a_run:
        settings = settings.inheriting(fed.flags, _RUN_FLAGS)
    folders = _folders(settings, fed if feeds_a_run else None)
    table = configs.bigtable(settings)
    mix, follows_boards = _mix(settings, network), feeds_a_run and not _names_boards(settings)
    if table:
        any_board = bool(mix) or len(model.board_sizes) > 1 or follows_boards
        game_source.require_fit(table, Shape.of(network), any_board)
    elif folders["selfplay_dir"] is None:
        console.warn("without --selfplay_dir or --use_bt no training records are written")
    search, games = settings.build(SearchConfig), None if forever else settings.num_games
    selfplay = settings.build(SelfPlayConfig, board_size=network.board_size)
    for size in mix.sizes if mix else [network.board_size]:
        at_once = mixed_selfplay.on_board(selfplay, size).parallel_games
        batch.require_room(search, size, min(at_once, games or at_once))
    return settings.build(
        ProducerConfig,
        selfplay=selfplay,
        search=search,
        load_file=str(source if forever else path),
        **{name: folder and str(folder) for name, folder in folders.items()},
        by_hour=forever,
        follows_readouts=forever and not settings.given("num_readouts"),
        gpu=None,
        custom=custom,
        has_custom_trunk=bool(network.custom_trunk),
        run_dir=str(source) if feeds_a_run else None,
        bigtable=table,
        board_sizes=str(mix or board_mix.NONE),
        follows_boards=follows_boards,
        num_games=games,
        # An endless worker may be replaced, and its successor must not repeat its games.
        seed=(settings.seed,) if settings.seed and not forever else None,
    )


def _names_boards(settings: Settings) -> bool:
    return settings.given("board_size") or settings.given("board_sizes")


def _mix(settings: Settings, network: NetworkConfig) -> BoardMix | None:
    """The last of `--board_sizes`. Boards that the network's weights do not fit are refused."""
    mixes = board_mix.parse(settings.board_sizes)
    if not mixes or (len(mixes[-1].sizes) == 1 and not settings.given("board_sizes")):
        return None  # A preset for one board does not move a model off its own.
    for size in mixes[-1].sizes:
        network.on_board(size)
    return mixes[-1]


def _folders(settings: Settings, fed: RunDirectory | None) -> dict[str, Path | None]:
    """Those that are given, or else those of the run that is fed."""
    folders = {name: settings.path(name) for name in _FOLDERS}
    if fed and folders["selfplay_dir"] is None:
        own = dict(zip(_FOLDERS, (fed.selfplay, fed.holdout, fed.sgf), strict=True))
        folders = {name: folders[name] or own[name] for name in _FOLDERS}
    if settings.use_bt:
        if settings.given("selfplay_dir"):
            raise InputError("--use_bt and --selfplay_dir both take the training games; give one")
        folders["selfplay_dir"] = None
    if folders["holdout_dir"] and folders["holdout_dir"] == folders["selfplay_dir"]:
        raise InputError("--holdout_dir is --selfplay_dir, so nothing would be held out")
    for folder in filter(None, folders.values()):
        files.require_writable_folder(folder)
    return folders


def _shared_out(order: ProducerConfig, workers: int) -> list[ProducerConfig]:
    games = order.num_games
    workers = min(workers, games or workers)
    return [
        dataclasses.replace(
            order,
            num_games=games and len(range(index, games, workers)),
            seed=order.seed and (*order.seed, index),
        )
        for index in range(workers)
    ]
