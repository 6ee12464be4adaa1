"""Plays the graph search against itself with other constants, or against the engine's PUCT.

    python -m tests.search_trials exploration=1 transpositions=0,bound_deviations=0 puct

For each argument it prints the score of the search as it is against the search with that change.
With --together, every game tests all the changes: each goes to one side or the other, in a pattern
that lets the others cancel out. docs/engine.md has the results.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import itertools
import time

import numpy as np

from minigo import load_model, warmup
from minigo.config import ENGINE_SEARCH, MatchConfig
from minigo.match.movers import GraphMover, SearchMover
from minigo.match.referee import Referee, schedule
from minigo.match.score import Score, match_rating
from minigo.search.graph.formulas import Tuning
from rl_loop.config import available_cores
from rl_loop.evaluation.sequential import SequentialTest

GAMES_IN_A_BOUT = 8


@functools.cache
def evaluator(model):
    return load_model(model, "auto")


def mover(changes, options, rng):
    search = dataclasses.replace(
        ENGINE_SEARCH, num_readouts=options.num_readouts, resign_threshold=options.resign_threshold
    )
    model, size = evaluator(options.model), options.board_size
    if "puct" in changes:
        search = dataclasses.replace(search, search="puct")
        return SearchMover(model, search, size, GAMES_IN_A_BOUT, rng)
    pairs = (change.split("=") for change in ",".join(changes).split(",") if change)
    values = {name: type(getattr(Tuning(), name))(float(value)) for name, value in pairs}
    return GraphMover(model, search, size, GAMES_IN_A_BOUT, rng, Tuning(**values))


def sides(count, number):
    """Who gets each change in a bout: 1 is the second player, and -1 the first.

    These are rows of a Hadamard matrix, so any two changes are together as often as apart.
    """
    return [(-1) ** (number & column).bit_count() for column in range(count)]


def bout(all_changes, options, number):
    """For each change, the unchanged side's result and final lead in each game."""
    rng = np.random.default_rng([options.seed, number])
    signs = sides(len(all_changes), number)
    first = [change for change, sign in zip(all_changes, signs, strict=True) if sign < 0]
    second = [change for change in all_changes if change not in first]
    match = MatchConfig(options.board_size, options.komi, num_evaluation_games=GAMES_IN_A_BOUT)
    movers = [mover([*options.base.split(","), *own], options, rng) for own in (first, second)]
    games = sorted(Referee(match, ("first", "second"), movers).play(schedule(match, rng)))
    ends = [(game.winner * fixture.colour, game.score * fixture.colour) for fixture, game in games]
    return np.multiply.outer(signs, ends)


def trial(pool, changes, options):
    """Plays until each change's test has ended. A test keeps its first decision."""
    test = options.sprt and SequentialTest.parse(options.sprt)
    numbers, started = itertools.count(), time.monotonic()
    bouts = [pool.submit(bout, changes, options, next(numbers)) for _ in range(available_cores())]
    ends, verdicts = np.zeros((len(changes), 0, 2)), {}
    while ends.shape[1] < options.max_games and len(verdicts) < len(changes):
        bouts.append(pool.submit(bout, changes, options, next(numbers)))
        ends = np.concatenate([ends, bouts.pop(0).result()], axis=1)
        scores = [Score.counted(results.tolist()) for results in ends[:, :, 0]]
        for change, score in zip(changes, scores, strict=True):
            if test and test.decision(score) != "undecided":
                verdicts.setdefault(change, f"{test.decision(score)} after {score.games} games")
    for change, score, leads in zip(changes, scores, ends[:, :, 1], strict=True):
        verdict = verdicts.get(change, "undecided" if test else "")
        print(f"against {change}: {score}, {match_rating(score)} {verdict}")
        if options.resign_threshold == -1:
            pairs = leads.reshape(-1, 2).mean(1)  # Komi cancels out within a pair.
            print(f"  mean lead {pairs.mean():+.1f} ± {1.96 * pairs.std() / len(pairs) ** 0.5:.1f}")
    print(f"{time.monotonic() - started:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="+")
    parser.add_argument("--base", default="", help="changes to the first player")
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--board_size", type=int, default=9)
    parser.add_argument("--num_readouts", type=int, default=200)
    parser.add_argument("--komi", type=float, default=7.5)
    parser.add_argument("--resign_threshold", type=float, default=ENGINE_SEARCH.resign_threshold)
    parser.add_argument("--sprt", default="0,30")
    parser.add_argument("--max_games", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--together", action="store_true")
    options = parser.parse_args()
    warmup.compile_kernels(print, parts=warmup.ENGINE)
    with concurrent.futures.ProcessPoolExecutor(available_cores()) as pool:
        for changes in [options.changes] if options.together else zip(options.changes):
            trial(pool, changes, options)


if __name__ == "__main__":
    main()
