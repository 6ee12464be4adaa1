"""The answers that need a model: moves, analysis and dead stones.

Analysis comes in short slices, for which the page asks again and again. So nothing is searched for
a page that has gone, and the pages that remain take turns.
"""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from minigo import board_mix
from minigo.go.position import Position
from minigo.play import appraisal, review
from minigo.play.session import Decision, Session
from minigo.search.analysis import Candidate
from rl_loop.pages import shapes
from rl_loop.pages.shapes import BoardSize, Json, Shape
from rl_loop.web.games import GameQuestion
from rl_loop.web.roster import Roster
from rl_loop.web.searches import Searches

MAX_READOUTS = 1_000_000
MAX_MOVE_SECONDS = 15.0
_LIVE_SECONDS = 0.25
_GRAPH_SECONDS = 0.75
_MAX_GRAPH_READOUTS = 1000
# In the opening any move will do that is this likely, and this good, beside the chosen one.
_VARIED_PRIOR, _VARIED_POINTS, _VARIED_VALUE = 0.5, 1.0, 0.1

IsGone = Callable[[], bool]  # whether the page no longer waits for the answer
_Word = Annotated[str, Meta(max_length=64)]


class BoardQuestion(Shape):
    """Whether a model plays on a board."""

    model: _Word
    size: BoardSize


class SearchQuestion(GameQuestion):
    """About the position at the game's last node."""

    model: _Word
    purpose: _Word  # Questions with the same purpose go on with the same search.
    readouts: Annotated[int, Meta(ge=1, le=MAX_READOUTS)] = 1


class GraphQuestion(SearchQuestion):
    """About the positions of the game's main line, from the `first` on."""

    first: Annotated[int, Meta(ge=0)] = 0


class Thinker:
    """Each public method answers one kind of question."""

    def __init__(self, roster: Roster, searches: Searches, seed: int | None = None) -> None:
        self._roster = roster
        self._searches = searches
        self._rng = np.random.default_rng(seed)

    def prepare(self, question: BoardQuestion) -> Json:
        """Refuses a board that the model cannot play on, and warns of one that it has not seen."""
        model, evaluator = self._roster.opponent(question.model)
        model.config.on_board(question.size)
        evaluator.evaluate(Position(question.size).planes(evaluator.input_features)[None])
        return {"warning": board_mix.doubt(model.board_sizes, question.size)}

    def move(self, question: SearchQuestion, is_gone: IsGone) -> Json:
        """The action is None if the engine resigns."""
        with self._session_at(question) as (session, colour):
            decision = session.make_move(colour, readouts=question.readouts, should_stop=is_gone)
            moves = session.analysis.candidates(at_least=8)
            size = session.board_size
            is_opening = decision.number <= size // 2 and decision.action == moves[0].action
            action = self._varied(moves, size) if is_opening else decision.action
            standing = shapes.of_choice(appraisal.choice_of(_judged(decision, moves), colour))
            return {"action": action, "standing": standing}

    def appraise(self, question: SearchQuestion, is_gone: IsGone) -> Json:
        """One slice more."""
        with self._session_at(question) as (session, colour):
            deadline = time.monotonic() + _LIVE_SECONDS
            found = appraisal.appraise(
                session, colour, question.readouts, lambda: is_gone() or time.monotonic() > deadline
            )
            return shapes.of_appraisal(found)

    def graph(self, question: GraphQuestion, is_gone: IsGone) -> Json:
        """As many positions as one slice has room for, and at least one."""
        tree, found = question.game.tree(), []
        readouts = min(question.readouts, _MAX_GRAPH_READOUTS)
        with self._borrow(question) as session:
            deadline = time.monotonic() + _GRAPH_SECONDS
            for _, each in review.appraisals(session, tree, readouts, question.first):
                found.append(shapes.of_appraisal(each))
                if is_gone() or time.monotonic() > deadline:
                    break
        return {"appraisals": found}

    def dead_stones(self, question: SearchQuestion) -> Json:
        with self._session_at(question) as (session, _):
            return {"dead": list(itertools.chain(*session.count().dead))}

    def _borrow(self, question: SearchQuestion) -> contextlib.AbstractContextManager[Session]:
        return self._searches.borrow(question.purpose, self._roster.opponent(question.model))

    @contextlib.contextmanager
    def _session_at(self, question: SearchQuestion) -> Iterator[tuple[Session, int]]:
        """With the colour to play."""
        with self._borrow(question) as session:
            session.turn_to(question.game.line())
            yield session, session.game.position().to_play

    def _varied(self, moves: list[Candidate], size: int) -> int:
        """Or else a model would play the same game every time."""
        best, *others = moves
        as_good = [
            move
            for move in others
            if move.prior >= _VARIED_PRIOR * best.prior
            and move.lead >= best.lead - _VARIED_POINTS
            and move.value >= best.value - _VARIED_VALUE
            and move.action != size**2
        ]
        return int(self._rng.choice([move.action for move in (best, *as_good)]))


def _judged(decision: Decision, moves: list[Candidate]) -> Candidate:
    """The move that was made, with its figures."""
    return next((move for move in moves if move.action == decision.action), moves[0])
