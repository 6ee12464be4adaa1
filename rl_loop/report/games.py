"""What the report shows on boards: a run's newest games, and its first moves over time."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minigo import board_mix, model_file, warmup
from minigo.errors import InputError
from minigo.game import BLACK, to_gtp
from minigo.go import scoring
from minigo.go.position import Position
from minigo.go.record import Record
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.sgf import commentary, reading
from rl_loop import console
from rl_loop.report.runs import Run
from rl_loop.run import board_history
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory

_MAX_GAMES = 6
_ENOUGH_POINTS = 100_000  # over all positions, which on 19x19 is one game
_HEAT_MAPS = 8

Frame = dict[str, Any]  # one position, as `viewer.js` reads it


class HeatMap(NamedTuple):
    """Where one generation's games began."""

    caption: str
    size: int
    cells: list[tuple[int, int, float]]  # column, row, and games as a share of the most


def heat_maps(history: list[Metrics]) -> list[HeatMap]:
    """Spread over the run, closer together at its start, where most changes."""
    lines = [line for line in history if any(line.get("first_moves", ()))]
    picks = np.linspace(0, 1, _HEAT_MAPS) ** 1.5 * (len(lines) - 1) if lines else np.zeros(0)
    return [_heat_map(lines[pick]) for pick in dict.fromkeys(picks.round().astype(int).tolist())]


def heat_maps_by_board(history: list[Metrics]) -> list[list[HeatMap]]:
    """A row of them for each board that has any."""
    histories = [list(board_history.on_board(history, x)) for x in board_history.sizes(history)]
    return list(filter(None, map(heat_maps, histories or [history])))


def _heat_map(line: Metrics) -> HeatMap:
    counts = line["first_moves"]
    size, most = round((len(counts) - 1) ** 0.5), max(counts)
    favourite = f"{to_gtp(counts.index(most), size)} {most / sum(counts):.0%}"
    cells = [(at % size, at // size, round(n / most, 2)) for at, n in enumerate(counts[:-1]) if n]
    return HeatMap(f"Gen {line['generation']}: {favourite}", size, cells)


def recent(run: Run, note: Callable[[str], None]) -> list[dict[str, Any]]:
    """The newest games that can be read, with ownership as the newest model sees it."""
    games: list[dict[str, Any]] = []
    points, evaluator = 0, None
    for path in _newest_files(run.directory):
        if not games:
            warmup.compile_kernels(note)
            evaluator = _ownership_evaluator(run.directory)
        try:
            record = reading.first_game(path)
            frames = _frames(record, evaluator)
        except InputError as error:
            note(f"warning: the report leaves out {path}: {error}")
            continue
        games.append(
            {
                "title": _title(record),
                "run": run.name,
                "size": record.board_size,
                "frames": frames,
                "owners": "as the newest model sees it" if evaluator else "at the game's end",
            }
        )
        points += len(frames) * record.board_size**2
        if points > _ENOUGH_POINTS:
            break
    return games


def _newest_files(directory: RunDirectory) -> Iterator[Path]:
    """Folders are named by the hour and files by the second."""
    room = _MAX_GAMES
    for folder in sorted(directory.sgf.glob("*/"), reverse=True):
        paths = heapq.nlargest(room, folder.glob("*.sgf"))
        yield from paths
        if not (room := room - len(paths)):
            return


def _ownership_evaluator(directory: RunDirectory) -> CpuEvaluator | None:
    try:
        model = model_file.load(directory.models)
    except InputError:
        return None
    # Minigo's architecture has no ownership, and a report runs nobody's code.
    return None if model.config.is_minigo or model.config.custom_trunk else CpuEvaluator(model)


def _title(record: Record) -> str:
    result, outcome = record.result, "no result"
    if result:
        margin = "R" if result.margin is None else f"{result.margin:g}"
        outcome = f"{'B' if result.winner == BLACK else 'W'}+{margin}" if result.winner else "draw"
    players = " against ".join(name[:80] for name in dict.fromkeys(record.players) if name)
    facts = [
        board_mix.name(record.board_size),
        outcome,
        console.counted(len(record.moves), "move"),
        f"komi {record.komi or 0:g}",
    ]
    return ", ".join(facts) + (f" ({players})" if players else "")


def _frames(record: Record, evaluator: CpuEvaluator | None) -> list[Frame]:
    position = record.start()
    positions = [*(position.copy() for _ in record.replay(position)), position]
    frames, moves = [], [None, *record.moves]
    for number, owners in enumerate(_ownership(positions, evaluator)):
        # A move's comment tells what search thought before it, and whatever a person has added.
        comments = ("", *record.comments, "")
        thought, _ = commentary.read(comments[number + 1], record.board_size)
        move = moves[number]
        frames.append(
            {
                "stones": "".join(".XO"[stone] for stone in positions[number].stones.ravel()),
                "move": move and {"colour": move.colour, "action": move.action},
                "owners": "".join(map(str, np.rint(4 + 4 * owners).astype(int))),  # 8 is Black's
                "blackWins": thought and thought.black_wins,
                "choices": list(thought.choices.items()) if thought else [],
                "comment": commentary.read(comments[number], record.board_size)[1][:2000],
            }
        )
    return frames


def _ownership(positions: list[Position], evaluator: CpuEvaluator | None) -> np.ndarray:
    """[positions, N*N], from Black's side."""
    if evaluator is None:
        return np.tile(scoring.ownership(positions[-1].board), (len(positions), 1))
    movers = np.array([position.to_play for position in positions])
    planes = np.stack([position.planes(evaluator.input_features) for position in positions])
    prediction = evaluator.evaluate(planes, -movers * positions[0].board.komi)
    return prediction.ownership * movers[:, None]
