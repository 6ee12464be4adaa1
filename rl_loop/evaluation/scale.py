"""The fixed rating scale: frozen reference players, and where other engines stand among them.

`references/` holds one file for each board that has a scale, and the models that it names. The
ratings in that file define the scale, so they count as exact. docs/ratings.md has the method.
"""

import dataclasses
import functools
import math
import statistics
from pathlib import Path

import msgspec

from minigo import model_file
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import DamagedFileError, InputError
from minigo.match.score import Rating, expected_share
from minigo.model_file import Model

FOLDER = Path(__file__).with_name("references")
PREFIX = "reference:"
RANDOM = "random"
GNU_GO, GNU_GO_RATING = "gnugo:10", 1800.0

# How far a match may be from the calibration's. Colours swap, so a little unfairness cancels.
_KOMI_LEEWAY = 1.0
_MAX_OPENING_MOVES = 4


@dataclasses.dataclass(frozen=True)
class Reference:
    """A model that always plays in float32 with one search, or random moves."""

    name: str
    model: str | None  # a file beside the scale's, a packaged model, or None for random moves
    search: SearchConfig | None
    rating: float = 0.0
    margin_above_random: float = 0.0  # half the 95% interval of its lead over random moves

    def load(self, folder: Path = FOLDER) -> Model:
        assert self.model
        return _load_once(model_file.PACKAGED.get(self.model, folder / self.model))


@dataclasses.dataclass(frozen=True)
class Landmark:
    """Another program, which was rated against the reference players."""

    name: str  # as a player
    title: str
    opponents: tuple[str, ...]  # the reference players that it meets in a calibration
    rating: float = 0.0
    margin: float = 0.0  # half its 95% interval

    def expected_score(self, player: Rating) -> tuple[float, float, float]:
        """A player's share of the points against this program, and the ends of its interval."""
        lead = player.elo - self.rating
        low = lead - math.hypot(player.elo - player.elo_low, self.margin)
        high = lead + math.hypot(player.elo_high - player.elo, self.margin)
        return expected_share(lead), expected_share(low), expected_share(high)


@dataclasses.dataclass(frozen=True)
class CalibrationMatch:
    """The first player's score in the games that made the scale."""

    first: str
    second: str
    wins: int
    losses: int
    draws: int


@dataclasses.dataclass(frozen=True)
class Scale:
    """One board's reference players, weakest first, and how they were calibrated."""

    board_size: int
    komi: float
    opening_moves: int
    references: tuple[Reference, ...]
    landmarks: tuple[Landmark, ...]
    matches: tuple[CalibrationMatch, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.board_size}x{self.board_size}"

    @property
    def ratings(self) -> dict[str, float]:
        return {reference.name: reference.rating for reference in self.references}

    @property
    def ratings_with_landmarks(self) -> dict[str, float]:
        return self.ratings | {landmark.name: landmark.rating for landmark in self.landmarks}

    @property
    def spread(self) -> float:
        """How far from the scale's middle a player of unknown strength is expected to be."""
        return statistics.pstdev(self.ratings.values())

    def landmark(self, name: str) -> Landmark | None:
        return next((landmark for landmark in self.landmarks if landmark.name == name), None)

    def nearest(self, rating: float) -> Reference:
        return min(self.references, key=lambda reference: abs(reference.rating - rating))

    def above_random(self, rating: Rating) -> Rating:
        """The lead over random moves. It takes on the calibration's doubt about all gaps below."""
        doubt = self.nearest(rating.elo).margin_above_random
        lead = rating.elo - self.ratings[RANDOM]
        return Rating(
            elo=lead,
            elo_low=lead - math.hypot(rating.elo - rating.elo_low, doubt),
            elo_high=lead + math.hypot(rating.elo_high - rating.elo, doubt),
        )


def read(path: Path) -> Scale:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Scale)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise DamagedFileError(f"{path} does not describe a scale: {error}") from None


def dumps(scale: Scale) -> bytes:
    return msgspec.json.format(msgspec.json.encode(scale), indent=1) + b"\n"


@functools.cache
def packaged() -> dict[str, Scale]:
    """The scales that come with minigo, by name."""
    return {scale.name: scale for scale in map(read, sorted(FOLDER.glob("*.json")))}


def for_match(config: MatchConfig) -> Scale | None:
    """The scale that holds for such games, if there is one."""
    for scale in packaged().values():
        if (
            config.board_size == scale.board_size
            and abs(config.komi - scale.komi) <= _KOMI_LEEWAY
            and config.opening_moves <= _MAX_OPENING_MOVES
            and not 0 < config.max_game_length < 2 * config.board_size**2
        ):
            return scale
    return None


def find_reference(name: str) -> Reference:
    known = {each.name: each for scale in packaged().values() for each in scale.references}
    if name not in known:
        names = ", ".join(each for each in known if each != RANDOM)
        raise InputError(f"there is no {name[:80]}; choose from {names}")
    return known[name]


@functools.cache
def _load_once(path: Path) -> Model:
    return model_file.load(path)
