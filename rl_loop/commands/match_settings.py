"""What the commands that play matches make of their common flags."""

import contextlib
from collections.abc import Iterator, Mapping

from dual_net.config import DeviceConfig
from flags import configs
from flags.settings import Settings
from minigo import model_file, warmup
from minigo.architecture import NetworkConfig
from minigo.config import GRAPH
from minigo.errors import InputError
from rl_loop import console, hardware
from rl_loop.config import available_cores
from rl_loop.tournament import venues
from rl_loop.tournament.bouts import Equipment
from rl_loop.tournament.venues import Venue
from rl_loop.workers import launch, ray_cluster

VENUE_FLAGS = ("workers", "gtp_timeout", "custom", *hardware.PLAYING_FLAGS, *launch.RAY_FLAGS)


def board_size(settings: Settings, networks: Mapping[str, NetworkConfig]) -> int:
    """The board on which these models play, by name. Any that cannot play is refused."""
    size = settings.board_size
    if not settings.given("board_size"):
        fixed = [network.fixed_size for network in networks.values()]
        size = next(filter(None, [*fixed, *(x.board_size for x in networks.values())]), size)
    for name, network in networks.items():
        if network.custom_trunk and not settings.custom:
            raise model_file.custom_trunk_needed(name)
        console.warn_of_network_flags(settings.differences(network.on_board(size)), name)
    return size


def equipment(settings: Settings) -> Equipment:
    """On this machine models play on the first GPU, if there is one."""
    gpus = [] if settings.ray_address else hardware.playing_gpus(_device(settings))
    return Equipment(
        gpu=gpus[0] if gpus else None,
        custom=configs.custom(settings),
        keras_backend=settings.keras_backend,
        precision=settings.precision,
        gtp_timeout=settings.gtp_timeout,
    )


def local_workers(settings: Settings, equipment: Equipment) -> int:
    return settings.workers or (hardware.GPU_SEARCH_THREADS if equipment.gpu else available_cores())


def kernels(settings: Settings) -> tuple[str, ...]:
    """The parts that `warmup` must make ready."""
    return warmup.ENGINE if getattr(settings, "search", None) == GRAPH else warmup.PLAYING


def require_workers(settings: Settings) -> None:
    if settings.workers == 0:
        raise InputError("--workers=0 leaves nobody to play; give 1 or more")
    launch.ray_config(settings, _device(settings), settings.workers)


@contextlib.contextmanager
def venue(settings: Settings, equipment: Equipment) -> Iterator[Venue]:
    """Ray if it is asked for, and otherwise all of this machine."""
    cluster = launch.ray_config(settings, _device(settings), settings.workers)
    workers = local_workers(settings, equipment)
    with ray_cluster.connected(cluster, settings.workers):
        if cluster is None or cluster.ray_address == "local":
            warmup.compile_kernels(console.note, parts=kernels(settings))
        if cluster:
            from rl_loop.tournament.ray_venue import on_ray

            place = on_ray(equipment, settings.workers, cluster)
        elif equipment.gpu or workers == 1:
            place = venues.on_threads(equipment, workers)
        else:
            place = venues.in_processes(equipment, workers)
        with place as opened:
            yield opened


def _device(settings: Settings) -> DeviceConfig:
    return settings.build_some(DeviceConfig, hardware.PLAYING_FLAGS)
