"""Puts a game's rules in terms that a search, with a network that knows only area, can follow."""

from minigo.go import board as go
from minigo.go import final_count
from minigo.go.position import Position


def for_search(position: Position, by_agreement: bool) -> Position:
    """A copy, on which dead stones come off after two passes `by_agreement`, or else not at all.

    Territory scoring takes a point for each stone that is put down. Komi takes on those so far, and
    half a point for the mover, who is as likely as not to put down one more than the opponent. A
    stone then leaves that sum as it is, and a pass moves it by a point.
    """
    searched = position.copy()
    board = searched.board
    board.allows_suicide = False  # The network has never seen one.
    board.removal = go.REMOVES_DEAD if by_agreement else go.REMOVES_NOTHING
    if by_agreement and position.rules and position.rules.counts_territory:
        board.komi += final_count.stone_balance(position) + 0.5 * position.to_play
        board.pass_points = 1
    return searched
