"""What a search makes of one position of a game, in the terms that people read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minigo.play.session import Session
from minigo.search.analysis import Candidate

_CHOICES = 8
_LINE_MOVES = 12


class Choice(NamedTuple):
    """A move that was searched. Its figures are Black's, whoever plays it."""

    action: int
    visits: int
    win_rate: float  # from 0 to 1
    lead: float  # in points
    line: tuple[int, ...]  # the expected way on, from `action`


class Appraisal(NamedTuple):
    """A position's best moves. The first one's figures stand for the position."""

    to_play: int
    readouts: int
    choices: list[Choice]
    ownership: np.ndarray  # [N*N], Black's
    lead_after_best: float  # Black's; what the moves that were really played are measured against

    @property
    def best(self) -> Choice:
        return self.choices[0]


def appraise(
    session: Session, colour: int, readouts: int, should_stop: Callable[[], bool] = lambda: False
) -> Appraisal:
    """Searches the session's position until it has so many readouts, earlier ones included."""
    session.start_analysis(colour, ignores_passes=True)
    search = session.analysis
    wanted = max(1, readouts - sum(search.visits()))
    session.think_until(
        lambda: search.readouts >= wanted or (search.readouts > 0 and should_stop())
    )
    moves = search.candidates(at_least=1)[:_CHOICES]
    return Appraisal(
        to_play=colour,
        readouts=sum(search.visits()),
        choices=[choice_of(move, colour) for move in moves],
        ownership=colour * search.ownership(),
        lead_after_best=float(colour * moves[0].lead),
    )


def appraise_for_review(session: Session, colour: int, readouts: int) -> Appraisal:
    """Also searches the position after the best move, as a review does that after the real one.

    A network favours whoever is to move by a point or two. Comparing positions with different
    players to move would count that against every move.
    """
    found = appraise(session, colour, readouts)
    session.game.play(colour, found.best.action)
    return found._replace(lead_after_best=appraise(session, -colour, readouts).best.lead)


def choice_of(move: Candidate, colour: int) -> Choice:
    return Choice(
        action=int(move.action),
        visits=int(move.visits),
        win_rate=float(np.clip((1 + colour * move.value) / 2, 0, 1)),
        lead=float(colour * move.lead),
        line=move.line[:_LINE_MOVES],
    )
