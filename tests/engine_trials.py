"""Measures the engine through GTP, as docs/engine.md and docs/rules.md report it.

python -m tests.engine_trials match "minigo gtp --noresign" "OTHER ENGINE" --games=100
python -m tests.engine_trials japanese "minigo gtp --noresign" --games=100
python -m tests.engine_trials counting "minigo gtp" games.sgfs
"""

import argparse
import collections
import concurrent.futures
import contextlib
import shlex
import tempfile
import time
from pathlib import Path

import numpy as np
from sgfmill import boards, common

from minigo.config import MatchConfig
from minigo.game import BLACK, to_gtp
from minigo.gtp_client import GtpClient
from minigo.match.referee import schedule
from minigo.match.score import Score, match_rating
from minigo.sgf import reading, writing
from rl_loop.evaluation import engines


def started(command):
    return contextlib.closing(GtpClient(shlex.split(command), command, 600))


def play(ours, theirs, fixture, options, komi, setup=()):
    """Yields each (colour, vertex) once both engines know it. A resignation ends the game."""
    size, passes = options.board_size, 0
    for engine in (ours, theirs):
        for line in (f"boardsize {size}", "clear_board", f"komi {komi}"):
            engine.send(line)
    for line in setup:
        ours.send(line)
    for number in range(4 * size**2):
        colour = "bw"[number % 2]
        mover, other = (ours, theirs)[:: fixture.colour * (-1) ** number]
        if number < len(fixture.opening):
            vertex = to_gtp(fixture.opening[number], size)
            mover.send(f"play {colour} {vertex}")
        else:
            vertex = mover.send(f"genmove {colour}").lower()
        if vertex != "resign":
            other.send(f"play {colour} {vertex}")
        yield colour, vertex
        passes = passes + 1 if vertex == "pass" else 0
        if passes == 2 or vertex == "resign":
            return


def in_parallel(work, options):
    """Gives each worker a share of the games, and returns the results of all."""
    match = MatchConfig(options.board_size, num_evaluation_games=options.games)
    fixtures = schedule(match, np.random.default_rng(options.seed))
    with concurrent.futures.ThreadPoolExecutor(options.workers) as pool:
        shares = np.array_split(np.arange(len(fixtures)), options.workers)
        parts = pool.map(lambda share: list(work([fixtures[i] for i in share])), shares)
        return [result for part in parts for result in part]


def match(options):
    """sgfmill is the referee, and removes no dead stones."""

    def work(fixtures):
        with started(options.engine) as ours, started(options.other) as theirs:
            for fixture in fixtures:
                board = boards.Board(options.board_size)
                for colour, vertex in play(ours, theirs, fixture, options, options.komi):
                    if vertex not in ("pass", "resign"):
                        board.play(*common.move_from_vertex(vertex, board.side), colour)
                lead = board.area_score() - options.komi
                if vertex == "resign":
                    lead = -1 if colour == "b" else 1
                yield int(np.sign(lead)) * fixture.colour, vertex != "resign"

    games = in_parallel(work, options)
    score = Score.counted([result for result, _ in games])
    print(f"{score}, {match_rating(score)}")
    print(
        f"Of the counted games: {Score.counted([result for result, counted in games if counted])}"
    )


def japanese(options):
    """Against GNU Go, which counts at the first pass and at the end."""
    gnugo = f"{engines.find_gnugo()} --mode gtp --japanese-rules --never-resign --level 10"

    def our_lead(judge, fixture):
        text = judge.send("final_score")
        black = 0.0 if text == "0" else float(text[2:]) * (1 if text[0] == "B" else -1)
        return black if fixture.colour == BLACK else -black

    def work(fixtures):
        with started(options.engine) as ours, started(gnugo) as theirs:
            for fixture in fixtures:
                first = None
                for _, vertex in play(ours, theirs, fixture, options, 6.5, ["kgs-rules japanese"]):
                    if vertex == "pass" and first is None:
                        first = our_lead(theirs, fixture)
                if first is not None:
                    last = our_lead(theirs, fixture)
                    if last < first:
                        print(f"from {first:+g} to {last:+g}: {ours.send('printsgf')}")
                    yield first, last, our_lead(ours, fixture)

    first, last, own = np.transpose(in_parallel(work, options))
    print(
        f"{len(first)} games counted, {(first > 0).sum()} won at the first pass, and "
        f"{((first > 0) & (last <= 0)).sum()} of those then lost. {(last < first).sum()} lost any "
        f"points. The engine's own count agreed in {(own == last).sum()}."
    )


def counting(options):
    """Compares `final_score` with the recorded results."""
    rows = collections.defaultdict(list)
    with started(options.engine) as engine, tempfile.TemporaryDirectory() as folder:
        for record in reading.read_file(Path(options.other)):
            Path(folder, "game.sgf").write_bytes(writing.dumps_record(record))
            engine.send(f"loadsgf {folder}/game.sgf")
            before = time.monotonic()
            text = engine.send("final_score")
            seconds, winner = time.monotonic() - before, "0BW"[record.result.winner]
            exact = "0" if winner == "0" else f"{winner}+{record.result.margin:g}"
            rows[record.board_size].append((text[0] == winner, text == exact, seconds))
    for size, results in sorted(rows.items()):
        winners, scores, seconds = np.transpose(results)
        print(
            f"{size}x{size}: {len(results)} games, {winners.sum():.0f} right winners, "
            f"{scores.sum():.0f} exact; {seconds.mean():.2f} s a game, at most {seconds.max():.2f}"
        )


def main():
    trials = {trial.__name__: trial for trial in (match, japanese, counting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("engine")
    parser.add_argument("other", nargs="?", help="the opponent's command, or the games to count")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--board_size", type=int, default=9)
    parser.add_argument("--komi", type=float, default=7.5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials[options.trial](options)


if __name__ == "__main__":
    main()
