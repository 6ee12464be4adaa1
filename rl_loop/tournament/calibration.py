"""Makes a scale: its reference players meet each other and the other programs."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from rl_loop.evaluation.fit import Fit
from rl_loop.evaluation.scale import GNU_GO, GNU_GO_RATING, RANDOM, CalibrationMatch, Scale
from rl_loop.tournament import bouts
from rl_loop.tournament.bouts import Bout
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger

_LINK_STDDEV = 2000.0  # There are so many games that beliefs need hardly count.


class Meeting(NamedTuple):
    """Two players, and the games that they are to have played in all."""

    first: Contestant
    second: Contestant
    games: int


def meetings(draft: Scale, folder: Path, games: int) -> list[Meeting]:
    """Neighbours play `games`, and players two apart half as many.

    Programs are slow, and play a quarter as many against each of their opponents.
    """
    _require_complete(draft)
    references = {each.name: Contestant.of_reference(each, folder) for each in draft.references}
    ladder = list(references.values())
    found = [
        Meeting(upper, lower, _in_pairs(games / distance))
        for distance in (1, 2)
        for lower, upper in zip(ladder, ladder[distance:], strict=False)
    ]
    for landmark in draft.landmarks:
        program = Contestant.parse(landmark.name, SearchConfig())
        found += [Meeting(program, references[x], _in_pairs(games / 4)) for x in landmark.opponents]
    return found


def games_owed(meeting: Meeting, ledger: Ledger) -> int:
    return max(0, meeting.games - ledger.score(meeting.first.key, meeting.second.key).games)


def bouts_owed(
    planned: list[Meeting], ledger: Ledger, match: MatchConfig, rng: np.random.Generator
) -> Iterator[Bout]:
    for meeting in planned:
        first, second, _ = meeting
        for games in bouts.split(first, second, games_owed(meeting, ledger), match):
            yield Bout.of(first, second, games, match, rng)


def fitted(draft: Scale, planned: list[Meeting], ledger: Ledger) -> Scale:
    """The draft with its matches, and with the ratings that they give."""
    matches = [
        (x.first.name, x.second.name, ledger.score(x.first.key, x.second.key)) for x in planned
    ]
    names = [reference.name for reference in draft.references]
    fit = Fit(
        [*names[1:], *(landmark.name for landmark in draft.landmarks)],
        matches,
        known={RANDOM: 0.0},
        links=[*itertools.pairwise(names), *((x.name, x.opponents[0]) for x in draft.landmarks)],
        link_stddev=_LINK_STDDEV,
    )

    def rating(name: str) -> float:
        return round(GNU_GO_RATING + fit.elo(name) - fit.elo(GNU_GO))

    def margin(name: str, others: list[str]) -> float:
        """Of a player's lead over the mean of some others."""
        weights = {other: -1 / len(others) for other in others}
        weights[name] = weights.get(name, 0) + 1
        return round(fit.margins([weights])[0])

    return dataclasses.replace(
        draft,
        references=tuple(
            dataclasses.replace(
                x, rating=rating(x.name), margin_above_random=margin(x.name, [RANDOM])
            )
            for x in draft.references
        ),
        landmarks=tuple(
            dataclasses.replace(x, rating=rating(x.name), margin=margin(x.name, list(x.opponents)))
            for x in draft.landmarks
        ),
        matches=tuple(CalibrationMatch(first, second, *score) for first, second, score in matches),
    )


def _require_complete(draft: Scale) -> None:
    names = [reference.name for reference in draft.references]
    if names[:1] != [RANDOM] or len(set(names)) < len(names):
        raise InputError(f"a scale's reference players begin with {RANDOM}, and differ in name")
    for reference in draft.references:
        if {reference.model is None, reference.search is None} != {reference.name == RANDOM}:
            raise InputError(f"all but {RANDOM} have a model and a search; see {reference.name}")
    if not draft.landmark(GNU_GO):
        raise InputError(f"a scale needs {GNU_GO} among its landmarks")
    for landmark in draft.landmarks:
        if not landmark.opponents or not set(landmark.opponents) <= set(names):
            raise InputError(f"{landmark.name} needs opponents among the reference players")


def _in_pairs(games: float) -> int:
    return 2 * max(1, round(games / 2))
