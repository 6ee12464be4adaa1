"""Judges which stones are dead, by searching the position and playing it out with the network."""

from collections.abc import Sequence

import numpy as np

from minigo import symmetries
from minigo.config import GRAPH, SearchConfig
from minigo.evaluator import Evaluator, Prediction, checked_ownership, checked_prediction
from minigo.game import BLACK, WHITE
from minigo.go import board as go
from minigo.go import final_count, playouts, regions
from minigo.go.position import Position
from minigo.play.search_terms import for_search
from minigo.search.graph import store
from minigo.search.graph.searcher import GraphSearcher

_POINTS_SEARCHED = 40_000  # for each colour: readouts times the board's area
_MOST_READOUTS = 500
_PLAYOUTS = 8  # by the network, one under each symmetry
_PLAYOUT_MOVES = 36  # Then the network's ownership stands for the rest.
_TEMPERATURE = 0.5
_NETWORK_SHARE = 2 / 3  # Random playouts have the rest of the say.
_DOUBTFUL = 1 / 3  # A chain's mean ownership, for its own colour, if it dies one time in three.
_WIDE_SPACE = 12  # neutral points, which is more than a seki has


def look(positions: Sequence[Position], evaluator: Evaluator) -> Prediction:
    """The network's view of up to eight positions, each under another symmetry and turned back.

    It is not shown a pass: it has learnt that dead stones count if a second one follows.
    """
    size, count = positions[0].board_size, len(positions)
    turns = symmetries.permutations(size)[:count]
    planes = []
    for position, turn in zip(positions, turns, strict=True):
        passes, position.board.passes = position.board.passes, 0
        planes.append(position.planes(evaluator.input_features).reshape(size**2, -1)[turn[:-1]])
        position.board.passes = passes
    komi = np.array([-each.to_play * each.board.komi for each in positions], np.float32)
    answer = evaluator.evaluate(np.reshape(planes, (count, size, size, -1)), komi)
    answer, back = checked_prediction(answer, count, size), turns.argsort()
    owners = checked_ownership(answer.ownership, count, size)
    return answer._replace(
        policy_logits=np.take_along_axis(answer.policy_logits, back, 1),
        ownership=np.take_along_axis(owners, back[:, :-1], 1),
    )


def network_ownership(position: Position, evaluator: Evaluator) -> np.ndarray:
    """[N*N] for Black, averaged over the symmetries."""
    return position.to_play * look([position] * _PLAYOUTS, evaluator).ownership.mean(0)


def likely_ownership(position: Position, evaluator: Evaluator) -> np.ndarray:
    """[N*N] for Black, if play went on from here. Either colour may begin.

    Search finds the tactics that the policy overlooks, and playouts reach the end of a long fight,
    which search does not. Komi makes the game even, since the network takes care only then.
    """
    start = position.copy()
    start.rules, start.board.passes, start.board.max_moves = None, 0, go.MAX_MOVES
    start.board.komi = 0
    start.board.komi = np.floor(network_ownership(start, evaluator).sum()) + 0.5
    if start.is_over():  # Pass-alive areas cover the board, or it has no room for another move.
        return network_ownership(start, evaluator)
    rng = np.random.default_rng(0)
    return (_searched(start, evaluator, rng) + _played_out(start, evaluator, rng)) / 2


def dead_chains(position: Position, ownership: np.ndarray, random_games: int) -> list[list[int]]:
    """Those whose points go to the opponent, by the network's `ownership`, [N*N] for Black.

    Random playouts decide where the network is unsure. They keep the count sound on a board that it
    was not trained for, and for Minigo's architecture, which has no ownership.
    """
    start = position.copy()
    start.rules = None
    by_chance = playouts.mean_ownership(start.board, random_games, np.random.default_rng(0))
    owners = _NETWORK_SHARE * ownership + (1 - _NETWORK_SHARE) * by_chance
    kept = _with_certainty(position, owners) * position.stones.ravel()
    chains = [(chain, kept[chain].mean()) for chain in position.chains()]
    dead = [chain for chain, safety in chains if safety < 0]
    doubtful = [chain for chain, safety in chains if 0 <= safety < _DOUBTFUL]
    return dead + _left_in_territory(position, dead, doubtful)


def _left_in_territory(
    position: Position, dead: list[list[int]], doubtful: list[list[int]]
) -> list[list[int]]:
    """The doubtful chains that alone keep a wide space from being the opponent's territory.

    Players close their borders before they pass, so they took those chains for dead.
    """
    size, stones = position.board_size, position.stones.ravel()
    is_empty = stones == 0
    is_empty[[point for chain in dead for point in chain]] = True
    is_neutral = final_count.without(position, dead).owners == 0
    found = []
    for colour in (BLACK, WHITE):
        own = [chain for chain in doubtful if stones[chain[0]] == colour]
        for space in regions.connected(set(np.flatnonzero(is_empty).tolist()).union(*own), size):
            border = stones[list(position.neighbours(space) - space)]
            is_wide = is_neutral[list(space)].sum() >= _WIDE_SPACE
            if is_wide and len(space) < size**2 / 2 and (border == -colour).all():
                found += [chain for chain in own if chain[0] in space]
    return found


def _searched(start: Position, evaluator: Evaluator, rng: np.random.Generator) -> np.ndarray:
    size, total = start.board_size, np.zeros(start.board_size**2)
    readouts = min(_MOST_READOUTS, _POINTS_SEARCHED // size**2)
    config = SearchConfig(search=GRAPH, pass_early=True)
    searcher = GraphSearcher(evaluator, config, size, readouts * store.node_bytes(size), rng)
    for colour in (BLACK, WHITE):
        searched = for_search(start, by_agreement=True)
        searched.give_turn(colour)
        searcher.start(searched)
        while searcher.readouts < readouts:
            searcher.think(readouts - searcher.readouts)
        total += colour * searcher.ownership()
    return total / 2


def _played_out(start: Position, evaluator: Evaluator, rng: np.random.Generator) -> np.ndarray:
    games = [start.copy() for _ in range(_PLAYOUTS)]
    for number, game in enumerate(games):
        game.give_turn(WHITE if number % 2 else BLACK)
    for _ in range(_PLAYOUT_MOVES):
        playing = [game for game in games if not game.is_over()]
        if not playing:
            break
        for game, logits in zip(playing, look(playing, evaluator).policy_logits, strict=True):
            draws = logits / _TEMPERATURE + rng.gumbel(size=len(logits))
            game.play(int(np.where(playouts.sensible_moves(game.board), draws, -np.inf).argmax()))
    ends = zip(games, look(games, evaluator).ownership, strict=True)
    return np.mean([_with_certainty(game, game.to_play * owners) for game, owners in ends], 0)


def _with_certainty(position: Position, ownership: np.ndarray) -> np.ndarray:
    settled = position.pass_alive().ravel()
    return np.where(settled, settled, ownership)
