"""Plays the graph search against itself with other constants, or against the engine's PUCT.

    python -m tests.search_trials shape_bias=0 transpositions=0,bound_deviations=0 puct

For each argument it prints the score of the search as it is against the search with that change.
docs/engine.md has the results.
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

GAMES_IN_A_BOUT = 16


@functools.cache
def evaluator(model):
    return load_model(model, "auto")


def mover(changes, options, rng):
    search = dataclasses.replace(
        ENGINE_SEARCH, num_readouts=options.num_readouts, resign_threshold=options.resign_threshold
    )
    model, size = evaluator(options.model), options.board_size
    if changes == "puct":
        search = dataclasses.replace(search, search="puct")
        return SearchMover(model, search, size, GAMES_IN_A_BOUT, rng)
    pairs = (change.split("=") for change in changes.split(",") if change)
    values = {name: type(getattr(Tuning(), name))(float(value)) for name, value in pairs}
    return GraphMover(model, search, size, GAMES_IN_A_BOUT, rng, Tuning(**values))


def bout(changes, options, number):
    rng = np.random.default_rng([options.seed, number])
    match = MatchConfig(options.board_size, options.komi, num_evaluation_games=GAMES_IN_A_BOUT)
    movers = mover(options.base, options, rng), mover(changes, options, rng)
    games = Referee(match, ("base", changes), movers).play(schedule(match, rng))
    games = sorted(games)
    score = Score.counted([game.winner * fixture.colour for fixture, game in games])
    return score, [game.score * fixture.colour for fixture, game in games]


def trial(pool, changes, options):
    test = options.sprt and SequentialTest.parse(options.sprt)
    score, started, numbers = Score(0, 0, 0), time.monotonic(), itertools.count()
    leads = []
    bouts = [pool.submit(bout, changes, options, next(numbers)) for _ in range(available_cores())]
    while score.games < options.max_games and (not test or test.decision(score) == "undecided"):
        bouts.append(pool.submit(bout, changes, options, next(numbers)))
        part, more_leads = bouts.pop(0).result()
        score, leads = score.plus(part), leads + more_leads
    verdict, seconds = test.decision(score) if test else "", time.monotonic() - started
    print(f"against {changes}: {score}, {match_rating(score)} {verdict} in {seconds:.0f} s")
    if options.resign_threshold == -1:
        pairs = np.reshape(leads, (-1, 2)).mean(1)  # Komi cancels out within a pair.
        print(f"  mean lead {pairs.mean():+.1f} ± {1.96 * pairs.std() / len(pairs) ** 0.5:.1f}")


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
    options = parser.parse_args()
    warmup.compile_kernels(print, parts=warmup.ENGINE)
    with concurrent.futures.ProcessPoolExecutor(available_cores()) as pool:
        for changes in options.changes:
            trial(pool, changes, options)


if __name__ == "__main__":
    main()
