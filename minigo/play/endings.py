"""Whether the engine passes, once it has searched. That depends on what becomes of dead stones."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from minigo.go import board as go
from minigo.go import final_count, regions
from minigo.go.final_count import FinalCount
from minigo.go.position import Position
from minigo.play import life_and_death
from minigo.search.analysis import Candidate, Searcher

_HOPELESS = -0.95
_CLEAR = 0.85  # With a mean ownership as strong as this, the game may be over.
_SURE = 0.5  # A point whose ownership is weaker is still at stake.
_SAFE = 0.9  # An area whose ownership is stronger everywhere needs no further stone.
# What a move that tidies up may cost, beside the best one.
_VALUE_TO_SPARE = 0.2
_POINTS_TO_SPARE = 1.5
_WELL_VISITED = 0.2  # of the visits of a pass, for a move's lead to be believed
_RANDOM_GAMES = 24


def may_be_over(ownership: np.ndarray) -> bool:
    return bool(np.abs(ownership).mean() > _CLEAR)


def is_self_atari(position: Position, action: int) -> bool:
    cell = go.cell_at(*divmod(action, position.board_size))
    return not go.captures(position.board, cell) and go.is_self_atari(position.board, cell)


def _is_affordable(value: float, lead: float, beside: Candidate) -> bool:
    return value > beside.value - _VALUE_TO_SPARE and lead > beside.lead - _POINTS_TO_SPARE


class Ending:
    """A position with the results of its search. Figures are from the side of the mover."""

    def __init__(self, position: Position, searcher: Searcher) -> None:
        self._position = position
        self._side = position.to_play
        passing = position.board_size**2
        self._moves = moves = searcher.candidates(at_least=passing + 1)
        self._stones = [move for move in moves if move.action != passing]
        self._ownership = searcher.ownership()
        untried_pass = searcher.root()._replace(action=passing, line=(passing,))
        self._pass = next((move for move in moves if move.action == passing), untried_pass)
        self.best = moves[0] if moves else self._pass  # by the search alone
        self._is_answer = position.board.passes > 0  # Then a pass ends the game.

    def without_agreement(self) -> Candidate:
        """The move where two passes end the game with every stone counted as alive."""
        lead = self._side * final_count.plain_score(self._position)
        if not self._stones or lead > 0 or (lead == 0 and self._stones[0].value <= 0):
            return self.best
        stone = self._stones[0]
        if self.best is not self._pass and (not self._is_answer or self._is_open(stone)):
            return stone
        if stone.value < _HOPELESS and self._counted_lead < 0:
            return self.best
        return self._capture() or stone

    def in_cleanup(self) -> Candidate:
        """The same, but it takes all dead stones before it passes, even if it need not."""
        return self._capture() or self.without_agreement()

    def by_agreement(self, search_after_pass: Callable[[], Searcher]) -> Candidate:
        """The move where dead stones come off for free.

        The network would go on to capture them, and to fill its own territory. So a move inside a
        territory is played only if something is at stake, now or after a pass.
        """
        is_clear = may_be_over(self._ownership)
        if self.best is not self._pass and not self._is_answer and not is_clear:
            return self.best
        has_won = self._is_answer and is_clear and self._has_won_on_territory()
        if has_won and self._counted_lead <= 1:  # One needless stone would cost the game.
            return self._pass
        if stones := self._better_than_a_pass():
            if self._is_open(stones[0]) and not has_won:
                return stones[0]
            after_pass = search_after_pass()
            needless = self._safe_areas(after_pass)
            stone = next((move for move in stones if move.action not in needless), None)
            if stone and (self._may_gain() or self._may_lose(stone, after_pass)):
                return stone
        return self._pass if has_won else self._neutral_move() or self._pass

    def winning_answer(self) -> Candidate | None:
        """A pass, if that ends a game that is won once the dead stones are off."""
        is_won = self._is_answer and self.best.value > 0 and self._counted_lead > 0
        return self._pass if is_won else None

    @functools.cached_property
    def _count(self) -> FinalCount:
        ownership = self._side * self._ownership
        dead = life_and_death.dead_chains(self._position, ownership, _RANDOM_GAMES)
        return final_count.without(self._position, dead)

    @property
    def _counted_lead(self) -> float:
        return self._side * self._count.score

    def _is_open(self, stone: Candidate) -> bool:
        """Whether a point is in nobody's territory."""
        return not self._count.owners[stone.action]

    def _better_than_a_pass(self) -> list[Candidate]:
        """The moves that the search prefers, and then those that promise more points as safely."""
        preferred = itertools.takewhile(lambda move: move is not self._pass, self._moves)
        richer = (
            move
            for move in self._stones
            if move.visits >= _WELL_VISITED * self._pass.visits
            and move.lead > self._pass.lead
            and _is_affordable(move.value, move.lead, beside=self.best)
        )
        return [move for move in (*preferred, *richer) if move.visits]

    def _safe_areas(self, after_pass: Searcher) -> set[int]:
        """The points of each area of the mover's that is safe as it is."""
        own = np.flatnonzero(self._count.owners == self._side).tolist()
        is_safe = after_pass.ownership() < -_SAFE
        areas = regions.connected(own, self._position.board_size)
        return set().union(*(area for area in areas if is_safe[list(area)].all()))

    def _may_gain(self) -> bool:
        """Whether the search has hopes of any point that counts for the opponent."""
        return bool((self._ownership[self._count.owners == -self._side] > -_SURE).any())

    def _may_lose(self, best: Candidate, after_pass: Searcher) -> bool:
        """Whether the opponent, who moves in that search, has hopes or has gained by the pass."""
        theirs = after_pass.root()
        if not _is_affordable(-theirs.value, -theirs.lead, beside=best):
            return True
        return bool((after_pass.ownership()[self._count.owners == self._side] > -_SURE).any())

    def _has_won_on_territory(self) -> bool:
        """Whether nothing is left but neutral points, which are worth nothing there."""
        rules, lead = self._position.rules, self._counted_lead
        return bool(rules and rules.counts_territory and lead > 0 and self.best.lead < lead + 1)

    def _neutral_move(self) -> Candidate | None:
        """The best safe move in nobody's territory. It closes a border, or else costs nothing."""
        tried = [move for move in self._stones if move.visits] or self._stones
        safe = (
            move
            for move in tried
            if self._is_open(move)
            and _is_affordable(move.value, move.lead, beside=self.best)
            and not is_self_atari(self._position, move.action)
        )
        return next(safe, None)

    def _capture(self) -> Candidate | None:
        """A move towards taking the opponent's dead stones off, or None if there are none.

        Search alone would not get on with it, since the network counts them as dead already.
        """
        stones = self._position.stones.ravel()
        theirs = [chain for chain in self._count.dead if stones[chain[0]] != self._side]
        if not theirs or not self._stones:
            return None
        liberties = {point for chain in theirs for point in self._position.neighbours(chain)}
        least = self._stones[0].value - _VALUE_TO_SPARE
        safe = (move for move in self._stones if move.action in liberties and move.value > least)
        return next(safe, self._stones[0])
