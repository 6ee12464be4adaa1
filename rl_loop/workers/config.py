"""What a self-play worker is told when it starts."""

import dataclasses
from typing import Any, Self

from dual_net.config import DeviceConfig
from dual_net.custom_file import CustomFile
from minigo import board_mix
from minigo.board_mix import BoardMix
from minigo.config import SearchConfig, SelfPlayConfig
from preprocessing.config import BigtableConfig


@dataclasses.dataclass(frozen=True)
class ProducerConfig:
    """A worker's settings. They travel as JSON, so paths are strings."""

    selfplay: SelfPlayConfig
    search: SearchConfig
    load_file: str  # read again whenever it is replaced
    selfplay_dir: str | None
    holdout_dir: str | None
    sgf_dir: str | None
    holdout_pct: float
    games_per_shard: int
    sgf_every: int = 1
    by_hour: bool = False  # whether files go into a subfolder for each hour
    num_games: int | None = None  # None: until stopped
    seed: tuple[int, ...] | None = None
    gpu: DeviceConfig | None = None  # None: the CPU kernel
    selfplay_threads: int | None = None  # each has `parallel_games` games; None suits the device
    bigtable: BigtableConfig | None = None  # takes the place of `selfplay_dir`
    verbose: int = 1
    follows_readouts: bool = False  # those of its `PlayOrders`; for endless play only
    custom: CustomFile | None = None
    keras_backend: str = DeviceConfig.keras_backend  # for a custom trunk on the CPU
    run_dir: str | None = None  # the run that it writes into, which it must never make anew
    precision: str = DeviceConfig.precision  # on the CPU
    has_custom_trunk: bool = False
    board_sizes: str = board_mix.NONE  # one mix
    follows_boards: bool = False  # those of its `PlayOrders`; for endless play only

    @property
    def mix(self) -> BoardMix:
        mixes = board_mix.parse(self.board_sizes)
        return mixes[0] if mixes else BoardMix.single(self.selfplay.board_size)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        nested = {
            "selfplay": SelfPlayConfig,
            "search": SearchConfig,
            "gpu": DeviceConfig,
            "bigtable": BigtableConfig,
            "custom": CustomFile,
        }
        built = {name: kind(**fields[name]) for name, kind in nested.items() if fields.get(name)}
        return cls(**fields | built)
