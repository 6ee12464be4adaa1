"""The scores so far, and the folder that keeps them for a tournament that goes on later.

Each bout has one small file in `results/`, and each of its games an SGF file. Players are known by
their keys, so a model that is renamed keeps its games, and one that is replaced does not.
"""

import dataclasses
import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from minigo import errors, files, sgf
from minigo.config import MatchConfig
from minigo.errors import NewerFormatError
from minigo.match.score import Score
from rl_loop import console
from rl_loop.run import checked
from rl_loop.run.checked import Count
from rl_loop.tournament.bouts import Bout, Outcome

FORMAT_VERSION = 1
_NO_GAMES = Score(0, 0, 0)


@dataclasses.dataclass(frozen=True)
class _Version:
    """What every version of a bout's file has."""

    format_version: Count


@dataclasses.dataclass(frozen=True)
class _Entry(_Version):
    """A bout's file. The score is the first player's."""

    conditions: str
    keys: tuple[str, str]
    names: tuple[str, str]  # only for people who read the file
    wins: Count
    losses: Count
    draws: Count


class Ledger:
    """The total score of each pair of players in one kind of game."""

    def __init__(
        self,
        match: MatchConfig,
        folder: Path | None = None,
        *,
        keeps_sgf: bool = True,
        warn: Callable[[str], None] = console.warn,
    ) -> None:
        self.bouts = 0
        self._conditions = (
            f"{match.board_size}x{match.board_size}, komi {match.komi:g}, "
            f"{match.opening_moves} opening moves, length {match.max_game_length}"
        )
        self._folder = folder
        self._keeps_sgf = keeps_sgf
        self._scores: dict[tuple[str, str], Score] = {}  # each pair once, in the order of its keys
        if folder is not None:
            files.require_writable_folder(folder / "results")
            for path in sorted(folder.glob("results/[!.]*.json")):
                self._read(path, warn)

    def score(self, first: str, second: str) -> Score:
        if first > second:
            return self.score(second, first).flipped
        return self._scores.get((first, second), _NO_GAMES)

    def matches_among(self, keys: set[str]) -> list[tuple[str, str, Score]]:
        return [(*pair, score) for pair, score in self._scores.items() if keys.issuperset(pair)]

    def record(self, bout: Bout, outcome: Outcome) -> None:
        entry = _Entry(
            format_version=FORMAT_VERSION,
            conditions=self._conditions,
            keys=(bout.first.key, bout.second.key),
            names=(bout.first.name, bout.second.name),
            **outcome.score._asdict(),
        )
        self._add(entry)
        if self._folder is not None:
            name = f"{int(time.time())}-{uuid.uuid4().hex[:8]}"
            text = json.dumps(dataclasses.asdict(entry))
            files.publish(self._folder / "results" / f"{name}.json", f"{text}\n".encode())
            for number, game in enumerate(outcome.games if self._keeps_sgf else (), 1):
                files.publish(self._folder / f"{name}-{number:04d}.sgf", sgf.dumps(game))

    def _read(self, path: Path, warn: Callable[[str], None]) -> None:
        try:
            fields = checked.parse(path.read_bytes())
            version = checked.convert(fields, _Version).format_version
            entry = checked.convert(fields, _Entry) if version <= FORMAT_VERSION else None
        except (OSError, ValueError) as error:
            warn(f"{path} is not used: {errors.describe(error)}")
            return
        if entry is None:
            raise NewerFormatError(f"{path} has format version {version}; upgrade minigo")
        if entry.conditions == self._conditions and entry.keys[0] != entry.keys[1]:
            self._add(entry)

    def _add(self, entry: _Entry) -> None:
        (first, second), score = entry.keys, Score(entry.wins, entry.losses, entry.draws)
        if first > second:
            first, second, score = second, first, score.flipped
        self._scores[first, second] = self.score(first, second).plus(score)
        self.bouts += 1
