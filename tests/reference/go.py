"""Go from the definitions. A board is a dict from (row, col) to 1 (Black) or -1 (White)."""

import functools
import itertools

import numpy as np


@functools.cache
def _neighbours(size, point):
    row, col = point
    around = [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]
    return frozenset((r, c) for r, c in around if 0 <= r < size and 0 <= c < size)


class NaiveGame:
    """Immutable: `play` returns a new game."""

    def __init__(self, size, komi=7.5, stones=None, moves=(), history=()):
        self.size, self.komi, self.moves = size, komi, moves
        self.stones = stones or {}
        self.history = (*history, frozenset(self.stones.items()))
        self.to_play = -1 if len(moves) % 2 else 1
        self.points = list(itertools.product(range(size), repeat=2))

    def neighbours(self, point):
        return _neighbours(self.size, point)

    def connected(self, start, belongs):
        found, todo = {start}, [start]
        while todo:
            for other in self.neighbours(todo.pop()) - found:
                if belongs(other):
                    found.add(other)
                    todo.append(other)
        return frozenset(found)

    def border(self, points):
        return set().union(*map(self.neighbours, points)) - points

    def chain(self, stones, point):
        return self.connected(point, lambda other: stones.get(other) == stones[point])

    def liberties(self, stones, point):
        return self.border(self.chain(stones, point)) - stones.keys()

    def place(self, stones, point, colour):
        """The stones after a move, or None if the point is taken or the move is suicide."""
        if point in stones:
            return None
        after = {**stones, point: colour}
        for other in self.neighbours(point):
            if after.get(other) == -colour and not self.liberties(after, other):
                for stone in self.chain(after, other):
                    del after[stone]
        return after if self.liberties(after, point) else None

    def objection(self, point):
        """Why the mover may not play here: occupied, suicide, ko, superko, or None."""
        after = self.place(self.stones, point, self.to_play)
        if after is None:
            return "occupied" if point in self.stones else "suicide"
        if frozenset(after.items()) in self.history:
            return "ko" if frozenset(after.items()) == self.history[-2] else "superko"
        return None

    def legal_moves(self):
        return [self.objection(point) is None for point in self.points] + [True]

    def play(self, action):
        stones = self.stones
        if action < self.size**2:
            stones = self.place(stones, divmod(action, self.size), self.to_play)
        return NaiveGame(self.size, self.komi, stones, (*self.moves, action), self.history)

    def grid(self, values):
        return np.reshape([values.get(point, 0) for point in self.points], (self.size, self.size))

    def has_ended(self):
        return self.moves[-2:] == (self.size**2,) * 2 or len(self.moves) >= 2 * self.size**2

    def pass_alive(self, colour):
        """Benson's chains, and the regions that they enclose in which nothing can live."""
        own = {point for point, stone in self.stones.items() if stone == colour}
        chains = {self.chain(self.stones, point) for point in own}
        regions = {self.connected(p, lambda q: q not in own) for p in set(self.points) - own}
        while True:
            alive = set().union(*chains)
            regions = {region for region in regions if self.border(region) <= alive}
            kept = {
                chain
                for chain in chains
                if sum(region - self.stones.keys() <= self.border(chain) for region in regions) >= 2
            }
            if kept == chains:
                small = [r for r in regions if alive and len(r - self.border(alive)) < 2]
                return alive.union(*small)
            chains = kept

    def uncapturable(self, colour):
        """The stones that survive every sequence of opposing moves, by trying them all."""
        safe = {point for point, stone in self.stones.items() if stone == colour}
        seen, todo = set(), [self.stones]
        while todo and safe:
            stones = todo.pop()
            safe &= {point for point, stone in stones.items() if stone == colour}
            for point in self.points:
                after = self.place(stones, point, -colour)
                if after and frozenset(after.items()) not in seen:
                    seen.add(frozenset(after.items()))
                    todo.append(after)
        return safe

    def ownership(self):
        owner = dict(self.stones)
        for colour in (1, -1):
            owner.update(dict.fromkeys(self.pass_alive(colour), colour))
        for point in set(self.points) - owner.keys():
            region = self.connected(point, lambda other: other not in self.stones)
            owner[point] = sum({self.stones[stone] for stone in self.border(region)})
        return self.grid(owner)

    def score(self):
        return self.ownership().sum() - self.komi

    def is_true_eye(self, point):
        row, col = point
        corners = [(row + r, col + c) for r in (-1, 1) for c in (-1, 1)]
        enemies = sum(self.stones.get(corner) == -self.to_play for corner in corners)
        surrounded = all(self.stones.get(other) == self.to_play for other in self.neighbours(point))
        return surrounded and enemies <= (len(self.neighbours(point)) == 4)

    def planes(self):
        """The `tactical` feature set, as docs/formats.md lists it."""
        recent = [*self.moves[::-1], None, None]
        rows = []
        for action, point in enumerate(self.points):
            stone = self.stones.get(point, 0) * self.to_play
            liberties = len(self.liberties(self.stones, point)) if stone else 0
            legal = self.objection(point) is None
            after = self.place(self.stones, point, self.to_play)
            captures = legal and len(after) <= len(self.stones)
            row = [True]
            for side in (1, -1):
                row += [stone == side, *(stone == side and liberties == n for n in (1, 2, 3))]
            row += [not stone and not legal, recent[0] == action, recent[1] == action]
            row += [self.to_play == 1, recent[0] == self.size**2, captures]
            row += [legal and not captures and len(self.liberties(after, point)) == 1]
            rows.append(row)
        return np.hstack([rows, self.ladder_planes()]).reshape(self.size, self.size, 21)

    def ladder_winners(self, stones, prey, colour, before=None, plies=30):
        """Yields the moves by which `colour` saves its chain in atari, or catches the other's."""
        moves = self.liberties(stones, prey)
        if stones[prey] == colour:
            beside = self.border(self.chain(stones, prey)) & stones.keys()
            theirs = (self.liberties(stones, stone) for stone in beside)
            moves = moves.union(*(liberties for liberties in theirs if len(liberties) == 1))
        for move in moves:
            after = self.place(stones, move, colour)
            if after in (None, before):
                continue
            liberties = len(self.liberties(after, prey))
            replies = self.ladder_winners(after, prey, -colour, stones, plies - 1)
            if stones[prey] == colour:
                wins = liberties > 2 or (liberties == 2 and not (plies > 0 and any(replies)))
            else:
                wins = liberties == 1 and not any(replies)
            if wins:
                yield move

    def ladder_planes(self):
        caught, ataris, escapes = {1: set(), -1: set()}, {1: set(), -1: set()}, set()
        for chain in {self.chain(self.stones, point) for point in self.stones}:
            prey = min(chain)
            liberties, owner = len(self.liberties(self.stones, prey)), self.stones[prey]
            if liberties > 2:
                continue
            first, me = owner if liberties == 1 else -owner, self.to_play
            winners = self.ladder_winners(self.stones, prey, first)
            winners = {move for move in winners if first != me or not self.objection(move)}
            if bool(winners) == (liberties == 2):
                caught[owner * me] |= chain
            if liberties == 2:
                ataris[first * me] |= winners
            elif owner == me:
                escapes |= winners
        planes = (caught[1], caught[-1], ataris[1], ataris[-1], escapes)
        return np.array([[point in plane for plane in planes] for point in self.points], np.uint8)

    def history_planes(self, name):
        """Minigo's `agz` or `mlperf07`, as docs/formats.md lists them."""
        plies = 8 if name == "agz" else 4
        boards = [dict(stones) for stones in self.history[::-1]] + [{}] * plies
        rows = []
        for point in self.points:
            sides = (self.to_play, -self.to_play)
            row = [board.get(point) == side for board in boards[:plies] for side in sides]
            row += [self.to_play == 1]
            if name == "mlperf07":
                liberties = len(self.liberties(self.stones, point)) if point in self.stones else 0
                after = self.place(self.stones, point, self.to_play)
                row += [liberties == 1, liberties == 2, liberties >= 3]
                row += [self.objection(point) is None and len(after) <= len(self.stones)]
            rows.append(row)
        return np.array(rows, np.uint8).reshape(self.size, self.size, -1)
