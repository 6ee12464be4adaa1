"""What `gtp`, `play` and `review` make of the flags that they share."""

from collections.abc import Callable

from dual_net.config import DeviceConfig
from flags import configs
from flags.settings import Settings
from minigo import warmup
from minigo.architecture import NetworkConfig
from minigo.config import EngineConfig
from rl_loop import console, hardware
from rl_loop.config import available_cores
from rl_loop.evaluation import evaluators
from rl_loop.evaluation.evaluators import EvaluatorFactory

_MAX_DEFAULT_THREADS = 8

FLAGS = (
    "load_file",
    "num_readouts",
    "search_threads",
    "tree_memory_mb",
    "custom",
    *hardware.PLAYING_FLAGS,
)


def start(
    settings: Settings, network: NetworkConfig, announce: Callable[[str], None] = console.note
) -> tuple[EvaluatorFactory, str]:
    """Loads the kernels. Returns what runs models, and where it runs this network, in words."""
    custom = configs.custom(settings, network, settings.load_file)
    gpus = hardware.playing_gpus(settings.build_some(DeviceConfig, hardware.PLAYING_FLAGS))
    warmup.compile_kernels(console.note, parts=warmup.ENGINE)
    factory = EvaluatorFactory(
        gpus[0] if gpus else None,
        custom,
        keras_backend=settings.keras_backend,
        precision=settings.precision,
        announce=announce,
    )
    return factory, evaluators.describe(gpus[:1], settings.precision, bool(network.custom_trunk))


def threads(settings: Settings) -> int:
    return settings.search_threads or min(_MAX_DEFAULT_THREADS, available_cores())


def for_peoples_games(settings: Settings, seconds_per_move: float = 0.0) -> EngineConfig:
    """People take dead stones off without capturing them, even where a record names no rules."""
    return EngineConfig(
        seconds_per_move=seconds_per_move,
        tree_memory_mb=settings.tree_memory_mb,
        search_threads=threads(settings),
        kgs_mode=True,
    )
