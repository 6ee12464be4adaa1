"""Which charts the report has, and the metrics behind each."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence

from minigo import board_mix
from rl_loop.evaluation import anchors, standings, trend
from rl_loop.report import smoothing, strength
from rl_loop.report.charts import Chart, Curve, Mark, lay_out
from rl_loop.report.runs import Run
from rl_loop.run import board_history, metrics
from rl_loop.run.events import Event
from rl_loop.run.metrics import Metrics

Points = list[tuple[float, ...]]
Reading = Callable[[list[Metrics]], Points]  # against the run's seconds

_RATING_TITLES = {"rating": "Rating", "elo": "Elo above random play"}
_WORK = {
    "training": "training_seconds",
    "waiting for games": "waiting_seconds",
    "matches": "evaluation_seconds",
    "reading games": "intake_seconds",
}
_HEADS = ("policy", "value", "ownership")
_RATES_IN_A_CURVE = 60
_RATINGS_FOR_A_TREND = 6
_EVENTS_SHOWN = 40


def _values(*keys: str, scale: float = 1, over: str = "seconds") -> Reading:
    return lambda history: [
        (line[over], *(scale * line[key] for key in keys))
        for line in map(metrics.numbers, history)
        if keys[0] in line
    ]


def _rate(key: str, scale: float = 1) -> Reading:
    """How fast a total grows. A long run takes it over several generations, which is steadier."""

    def read(history: list[Metrics]) -> Points:
        lines = history[:: -(len(history) // _RATES_IN_A_CURVE + 1)][::-1]
        spans = list(itertools.pairwise([{"seconds": 0.0}, *map(metrics.numbers, lines)]))
        lengths = [now["seconds"] - then["seconds"] for then, now in spans]
        shortest = statistics.median(lengths or [0]) / 3  # A run's last generation may be a stub.
        return [
            (now["seconds"], scale * (now.get(key, 0) - then.get(key, 0)) / seconds)
            for (then, now), seconds in zip(spans, lengths, strict=True)
            if seconds > shortest
        ]

    return read


def _curves(runs: Sequence[Run], readings: Mapping[str, Reading], unit: float) -> Iterator[Curve]:
    """One run's readings differ by colour. Among several, colour is the run, and two may show."""
    for number, run in enumerate(runs):
        for index, (label, read) in enumerate(readings.items()):
            points = [(x / unit, *rest) for x, *rest in read(run.history)]
            if len(runs) == 1:
                yield Curve(label, index, points)
            else:
                name = f"{run.name}, {label}" if len(readings) > 1 else run.name
                yield Curve(name, number, points, dashed=index > 0)


def _is_on_scale(history: list[Metrics]) -> bool:
    return "rating" in (standings.last_rated(history) or {})


def _ratings(key: str, over: str) -> Reading:
    """A run shows as `rating` if its last one is on a fixed scale, and otherwise as `elo`."""
    read = _values(key, f"{key}_low", f"{key}_high", over=over)
    return lambda history: read(history) if _is_on_scale(history) == (key == "rating") else []


def _gains(history: list[Metrics]) -> Points:
    ends = [end for end, line in enumerate(history, 1) if line["matches"]]
    ends = ends[:: -(len(ends) // _RATES_IN_A_CURVE + 1)][::-1]
    gains = ((history[end - 1]["seconds"], trend.gain(history, end)) for end in ends)
    return [(seconds, *gain.lead) for seconds, gain in gains if gain]


def _levels(runs: Sequence[Run], key: str) -> list[tuple[str, float]]:
    """The lines across a chart of ratings: the scale's other programs, and the runs' anchors."""
    shown = [run for run in runs if _is_on_scale(run.history) == (key == "rating")]
    newest = filter(None, (standings.last_rated(run.history) for run in shown))
    landmarks = {each.name: each for line in newest for each in strength.landmarks(line)}
    fixed = [(each.title, each.rating) for each in landmarks.values()] or [("random", 0.0)]
    return fixed + [
        (f"{name} (by {run.name})" if len(runs) > 1 else name, rating.elo)
        for run in shown
        for name, rating in anchors.levels(run.history, key).items()
        if name not in landmarks
    ]


def numbered_events(run: Run) -> list[tuple[int, Event]]:
    """A run's newest starts and rollbacks, counted from 1."""
    return list(enumerate(run.events, 1))[-_EVENTS_SHOWN:]


def _marks(runs: Sequence[Run], over: str, unit: float) -> list[Mark]:
    """Events at one place, such as a rollback and the start after it, share a mark."""
    marks = []
    for colour, run in enumerate(runs):
        later = [(number, x) for number, x in numbered_events(run) if number > 1 or x.seconds]
        for x, group in itertools.groupby(later, lambda pair: getattr(pair[1], over)):
            numbers, together = zip(*group, strict=True)
            label = str(numbers[0]) + (f"-{numbers[-1]}" if numbers[1:] else "")
            marks.append(Mark(x / unit, label, ". ".join(map(str, together)), colour))
    return marks


def _for_each_board(runs: Sequence[Run], reading: Reading) -> dict[str, Reading]:
    """A reading on each board of a single run that has several, and otherwise nothing."""
    sizes = board_history.sizes(runs[0].history) if len(runs) == 1 else []

    def on_board(size: int) -> Reading:
        return lambda history: reading(list(board_history.on_board(history, size)))

    return {board_mix.name(size): on_board(size) for size in sizes}


def _strength_charts(runs: Sequence[Run], time: str, unit: float) -> Iterator[Chart | None]:
    """Ratings on two boards do not compare, so each board has its own charts."""
    main_sizes = _main_sizes(runs)
    histories = [
        {size: run.history, **strength.on_other_boards(run.history)}
        for run, size in zip(runs, main_sizes, strict=True)
    ]
    for size in dict.fromkeys(itertools.chain(main_sizes, *histories)):
        on_board = [
            run._replace(history=own.get(size, []))
            for run, own in zip(runs, histories, strict=True)
        ]
        yield from _board_charts(on_board, time, unit, size, by_evaluations=size in main_sizes)


def _main_sizes(runs: Sequence[Run]) -> list[int | None]:
    """Each run's main board, or None if it is unknown or there is no other to tell it from."""
    of_mixes = [board_history.main_size(run.history) for run in runs]
    scales = [strength.scale_of(standings.last_rated(run.history) or {}) for run in runs]
    of_scales = [scale.board_size if scale else None for scale in scales]
    if not any(of_mixes) and len(set(filter(None, of_scales))) < 2:
        return of_mixes
    return [of_mix or of_scale for of_mix, of_scale in zip(of_mixes, of_scales, strict=True)]


def _board_charts(
    runs: Sequence[Run], time: str, unit: float, size: int | None, by_evaluations: bool
) -> Iterator[Chart | None]:
    """Each comes twice, and the page shows the one with the kind of axis that is chosen."""

    def both(
        title: str, reading: Reading, levels: list[tuple[str, float]], over: str = "seconds"
    ) -> Iterator[Chart | None]:
        x_title, x_unit = (time, unit) if over == "seconds" else (over, 1)
        readings = {"each generation": reading}
        curves, marks = list(_curves(runs, readings, x_unit)), _marks(runs, over, x_unit)
        if len(runs) == 1 and len(curves[0].points) >= _RATINGS_FOR_A_TREND:
            curves.append(Curve("trend", 1, smoothing.trend_line(curves[0].points), dashed=True))
        for logarithmic in (True, False):
            yield lay_out(
                title, x_title, curves, levels, marks=marks, logarithmic=logarithmic, is_tall=True
            )

    levels = {key: _levels(runs, key) for key in _RATING_TITLES}
    where = f" on {board_mix.name(size)}" if size else ""
    for key, title in _RATING_TITLES.items():
        yield from both(f"{title}{where}, by {time}", _ratings(key, "seconds"), levels[key])
    yield from both(f"Gain in Elo{where} since half its age", _gains, [("no gain", 0.0)])
    for key, title in _RATING_TITLES.items() if by_evaluations else ():
        reading = _ratings(key, "evaluations")
        yield from both(f"{title}{where}, by evaluations", reading, levels[key], "evaluations")


def sections(runs: Sequence[Run]) -> dict[str, list[Chart]]:
    """The charts that have something to show, under their headings."""
    longest = max((line["seconds"] for run in runs for line in run.history), default=0)
    time, unit = ("hours", 3600) if longest > 3 * 3600 else ("minutes", 60)

    def over_time(title: str, readings: Mapping[str, Reading], *including: float) -> Chart | None:
        curves = list(_curves(runs, readings, unit))
        return lay_out(title, time, curves, including=including, marks=marks_in_time)

    def loss(head: str) -> Chart | None:
        keys = {"training": f"{head}_loss", "held out": f"holdout_{head}_loss"}
        return over_time(f"{head.title()} loss", {name: _values(key) for name, key in keys.items()})

    def loss_by_board(head: str) -> Chart | None:
        readings = _for_each_board(runs, _values(f"holdout_{head}_loss"))
        return over_time(f"Held-out {head} loss, by board", readings)

    def of_games(title: str, reading: Reading, *including: float) -> Chart | None:
        return over_time(
            title, _for_each_board(runs, reading) or {"all games": reading}, *including
        )

    def time_shares(run: Run) -> Chart | None:
        shares = {name: _rate(key, 100) for name, key in _WORK.items()}
        title = "Where the trainer's time goes, %" + (f": {run.name}" if len(runs) > 1 else "")
        curves, marks = list(_curves([run], shares, unit)), _marks([run], "seconds", unit)
        return lay_out(title, time, curves, including=(0, 100), marks=marks)

    marks_in_time = _marks(runs, "seconds", unit)
    found = {
        "Strength": list(_strength_charts(runs, time, unit)),
        "Losses": [*map(loss, _HEADS), *map(loss_by_board, _HEADS)],
        "Self-play": [
            of_games("Moves in a game", _values("game_length"), 0),
            of_games("Black's wins, %", _values("black_win_share", scale=100), 0, 100),
        ],
        "Speed": [
            over_time("Games a minute", {"games": _rate("games", 60)}, 0),
            over_time(
                "Positions a second",
                {"evaluated": _rate("evaluations"), "trained on": _rate("examples")},
                0,
            ),
            *map(time_shares, runs),
        ],
    }
    return {name: list(filter(None, charts)) for name, charts in found.items() if any(charts)}
