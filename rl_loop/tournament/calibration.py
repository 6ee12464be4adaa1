"""Makes a scale: its reference players meet each other and the other programs.

A scale that has its matches already may get newcomers. Only they play then, and no rating moves.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from rl_loop.evaluation.fit import Fit
from rl_loop.evaluation.scale import (
    GNU_GO,
    GNU_GO_RATING,
    RANDOM,
    CalibrationMatch,
    Landmark,
    Reference,
    Scale,
)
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

    Programs are slow, and all the more so on a large board. Against each of their opponents they
    play a quarter as many on 9x9, and half of that on a board twice as wide.
    """
    _require_complete(draft)
    references = {each.name: Contestant.of_reference(each, folder) for each in draft.references}
    ladder = list(references.values())
    found = [
        Meeting(upper, lower, _in_pairs(games / distance))
        for distance in (1, 2)
        for lower, upper in zip(ladder, ladder[distance:], strict=False)
    ]
    kept = _kept_ratings(draft).keys()
    found = [each for each in found if not {each.first.name, each.second.name} <= kept]
    program_games = _in_pairs(games / 4 * min(1, 9 / draft.board_size))
    for landmark in draft.landmarks:
        for opponent in landmark.opponents:
            if not {landmark.name, opponent} <= kept:
                program = Contestant.parse(landmark.name, SearchConfig())
                found.append(Meeting(program, references[opponent], program_games))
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
    kept = _kept_ratings(draft)
    known = kept or {RANDOM: 0.0}
    fit = Fit(
        [name for name in draft.ratings_with_landmarks if name not in known],
        matches,
        known=known,
        links=[*itertools.pairwise(names), *((x.name, x.opponents[0]) for x in draft.landmarks)],
        link_stddev=_LINK_STDDEV,
    )
    shift = 0.0 if kept else GNU_GO_RATING - fit.elo(GNU_GO)
    played = tuple(CalibrationMatch(first, second, *score) for first, second, score in matches)
    return dataclasses.replace(
        draft,
        references=tuple(_rated_references(draft, fit, shift)),
        landmarks=tuple(_rated_landmarks(draft, fit, shift)),
        matches=draft.matches + played if kept else played,
    )


def _rated_references(draft: Scale, fit: Fit[str], shift: float) -> Iterator[Reference]:
    kept, doubt_below = _kept_ratings(draft), 0.0
    for reference in draft.references:
        if reference.name in kept:
            doubt_below = reference.margin_above_random  # The fit takes its rating as exact.
            yield reference
        else:
            doubt = math.hypot(doubt_below, _margin_of_lead(fit, reference.name, [RANDOM]))
            yield dataclasses.replace(
                reference,
                rating=round(fit.elo(reference.name) + shift),
                margin_above_random=round(doubt),
            )


def _rated_landmarks(draft: Scale, fit: Fit[str], shift: float) -> Iterator[Landmark]:
    kept = _kept_ratings(draft)
    for landmark in draft.landmarks:
        if landmark.name in kept:
            yield landmark
        else:
            yield dataclasses.replace(
                landmark,
                rating=round(fit.elo(landmark.name) + shift),
                margin=round(_margin_of_lead(fit, landmark.name, landmark.opponents)),
            )


def _margin_of_lead(fit: Fit[str], name: str, others: Sequence[str]) -> float:
    """Of a player's lead over the mean of some others."""
    weights = {other: -1 / len(others) for other in others}
    weights[name] = weights.get(name, 0) + 1
    return fit.margins([weights])[0]


def _kept_ratings(draft: Scale) -> dict[str, float]:
    """Those that newcomers are measured by. Without any, the whole scale is made anew."""
    ratings = draft.ratings_with_landmarks
    calibrated = {name for match in draft.matches for name in (match.first, match.second)}
    kept = {name: rating for name, rating in ratings.items() if name in calibrated}
    return kept if len(kept) < len(ratings) else {}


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
