"""An open-ended search of one position, which can be looked into while it runs.

`Searcher` says what one provides, and `Analysis` is PUCT's. `minigo.search.graph` has the other.
"""

import contextlib
import math
from typing import NamedTuple, Protocol

import numpy as np

from minigo.config import SearchConfig
from minigo.evaluator import Evaluator
from minigo.go.position import Position
from minigo.jit import kernel
from minigo.search.puct_trees import PuctTrees
from minigo.search.tree import NO_NODE, ROOT, Tree, node_bytes

LONGEST_LINE = 20
_Z_95 = 1.96


class Candidate(NamedTuple):
    """A move at the root, or the root itself, from the side of the player to move there."""

    action: int
    visits: int
    prior: float
    value: float  # from -1 to 1
    value_low: float  # the lower end of its 95% interval
    utility: float
    lead: float  # in points
    lead_deviation: float  # among the readouts
    line: tuple[int, ...]  # the expected way on, from `action`


class Searcher(Protocol):
    """The search of one position, made a batch at a time."""

    readouts: int  # finished since `start`

    def start(self, position: Position, bans: np.ndarray | None = None) -> None:
        """Turns to a position, and evaluates it if it is new.

        `bans`, [2, A], says for how many plies Black (row 0) and White must leave out each move.
        """

    def think(self, most: float = math.inf) -> None:
        """Makes one batch of readouts, or `most` if that is fewer."""

    def helped(self, limit: float = math.inf) -> contextlib.AbstractContextManager[None]:
        """Lets any other threads search beside `think`, until `readouts` reaches `limit`."""

    def ownership(self) -> np.ndarray:
        """[N*N], the mover's: a mean over the positions that were searched."""

    def root(self) -> Candidate: ...

    def visits(self) -> list[int]:
        """Those of the root's moves, most first."""

    def candidates(self, at_least: int = 0) -> list[Candidate]:
        """The visited moves, best first, and then others by their prior up to `at_least`."""


def lowest_likely_value(value: float, mean_square: float, visits: int) -> float:
    """The lower end of the 95% interval of a mean value."""
    # As if one more readout had been as far off as a coin toss, so that few visits mean doubt.
    variance = mean_square - value**2 + 1 / visits
    return max(-1.0, value - _Z_95 * math.sqrt(max(0.0, variance) / visits))


def untried_moves(root: Candidate, prior: np.ndarray, count: int) -> list[Candidate]:
    """Up to `count` of the moves with a `prior`, likeliest first. They have the root's figures."""
    actions = sorted(np.flatnonzero(prior).tolist(), key=lambda action: -prior[action])
    return [
        root._replace(action=move, visits=0, prior=float(prior[move]), value_low=-1, line=(move,))
        for move in actions[: max(0, count)]
    ]


@kernel
def _main_line(tree: Tree, node: int, line: np.ndarray) -> int:
    length = 0
    while node != NO_NODE and length < len(line):
        line[length] = tree.nodes[node].action
        length += 1
        child, node = tree.nodes[node].first_child, NO_NODE
        while child != NO_NODE:
            if node == NO_NODE or tree.nodes[child].visits >= tree.nodes[node].visits:
                node = child
            child = tree.nodes[child].next_sibling
    return length


class Analysis:
    """The `Searcher` that uses PUCT, on one thread.

    Keeps what it knows from one position to the next, in at most `memory_bytes`.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        config: SearchConfig,
        board_size: int,
        memory_bytes: int,
        rng: np.random.Generator,
    ) -> None:
        self._evaluator = evaluator
        self._batch_size = config.parallel_readouts
        # At least enough to keep the root's children through any pruning.
        least = 4 * (board_size**2 + 2 * config.parallel_readouts)
        self._capacity = max(least, memory_bytes // node_bytes(board_size))
        self._trees = PuctTrees(config, board_size, 1, rng, self._capacity)
        self._forest = self._trees.forest
        self._tree = Tree(self._forest.nodes[0], self._forest.prior[0])
        self._ownership = np.zeros(board_size**2)
        self._evaluations = self.readouts = 0

    def start(self, position: Position, bans: np.ndarray | None = None) -> None:
        forest = self._forest
        if (forest.bans != (0 if bans is None else bans)).any():
            self._trees.forget(0)
            forest.bans[:] = 0 if bans is None else bans
        self._trees.follow(0, position.board, self._capacity // 4)
        self._ownership[:] = self._evaluations = 0
        if not forest.sizes[0]:
            self.think(1)
        self.readouts = 0

    def think(self, most: float = math.inf) -> None:
        forest, asked = self._forest, int(min(most, 2 * self._batch_size))
        if forest.sizes[0] + asked > self._capacity:
            self._trees.follow(0, forest.roots[0], self._capacity // 2)
        wanted = np.array([asked])
        ownership = self._trees.step(self._evaluator, wanted)
        self.readouts += asked - int(wanted[0])
        leaves, count = self._trees.batch.leaves, len(ownership)
        turned_back = np.take_along_axis(
            ownership, leaves.permutations[leaves.symmetry[:count], :-1], 1
        )
        self._ownership += (leaves.to_play[:count] * forest.roots[0].to_play) @ turned_back
        self._evaluations += count

    def helped(self, limit: float = math.inf) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def ownership(self) -> np.ndarray:
        """The mean over the positions evaluated since `start`."""
        return self._ownership / max(1, self._evaluations)

    def root(self) -> Candidate:
        return self._describe(ROOT, 1)

    def visits(self) -> list[int]:
        return sorted(self._tree.nodes["visits"][self._children()].tolist(), reverse=True)

    def candidates(self, at_least: int = 0) -> list[Candidate]:
        tried = [self._describe(child, -1) for child in self._children()]
        tried.sort(key=lambda move: (move.visits, move.utility), reverse=True)
        prior, root = self._tree.prior[ROOT], self.root()
        is_open = (prior > 0) & (self._forest.bans[int(self._forest.roots[0].to_play < 0)] == 0)
        tried = [move for move in tried if is_open[move.action]]
        is_open[[move.action for move in tried]] = False
        return tried + untried_moves(root, prior * is_open, at_least - len(tried))

    def _children(self) -> list[int]:
        children = [int(self._tree.nodes[ROOT].first_child)]
        siblings = self._tree.nodes["next_sibling"]
        while children[-1] != NO_NODE:
            children.append(int(siblings[children[-1]]))
        return children[:-1]

    def _describe(self, index: int, side: int) -> Candidate:
        node = dict(
            zip(self._tree.nodes.dtype.names or (), self._tree.nodes[index].item(), strict=True)
        )
        visits, line = node["visits"], np.empty(LONGEST_LINE, np.int64)
        value, utility, lead = (
            side * node[f"{x}_sum"] / visits for x in ("value", "utility", "lead")
        )
        return Candidate(
            action=node["action"],
            visits=visits,
            prior=float(self._tree.prior[ROOT, node["action"]]),
            value=value,
            value_low=lowest_likely_value(value, node["value_squares"] / visits, visits),
            utility=utility,
            lead=lead,
            lead_deviation=math.sqrt(max(0.0, node["lead_squares"] / visits - lead**2)),
            line=tuple(line[: _main_line(self._tree, index, line)].tolist()),
        )
