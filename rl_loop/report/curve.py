"""The learning curve of several runs of one recipe, pooled, as an SVG picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minigo import files
from minigo.errors import InputError
from rl_loop.report import charts, page, strength
from rl_loop.report.charts import Curve
from rl_loop.report.runs import Run
from rl_loop.run.metrics import Metrics

_POINTS = 40


def mean_curve(histories: Sequence[list[Metrics]]) -> list[tuple[float, ...]]:
    """(minutes, the runs' mean rating), over the time in which all of them have ratings."""
    minutes = [[line["seconds"] / 60 for line in lines] for lines in histories]
    start, end = max(each[0] for each in minutes), min(each[-1] for each in minutes)
    if not 0 < start <= end:
        raise InputError("these runs have no ratings from the same ages, so they cannot be pooled")
    grid = np.geomspace(start, end, _POINTS)
    ratings = [
        np.interp(np.log(grid), np.log(times), [line["rating"] for line in lines])
        for times, lines in zip(minutes, histories, strict=True)
    ]
    return list(zip(grid.tolist(), np.mean(ratings, axis=0).tolist(), strict=True))


def write(runs: Sequence[Run], path: Path) -> None:
    histories = [[x for x in run.history if "rating" in x and x["seconds"]] for run in runs]
    for run, lines in zip(runs, histories, strict=True):
        if not lines:
            raise InputError(f"{run.name} has no rating on a fixed scale, so it has no such curve")
    every_line = [line for lines in histories for line in lines]
    if len({(line["scale"], line["rated_readouts"]) for line in every_line}) > 1:
        raise InputError("these ratings are from different boards or --num_eval_readouts")

    newest = histories[0][-1]
    dots = [
        Curve(run.name, 0, [(line["seconds"] / 60, line["rating"]) for line in lines])
        for run, lines in zip(runs, histories, strict=True)
    ]
    chart = charts.lay_out(
        title=f"Rating on {newest['scale']} at {newest['rated_readouts']} readouts a move",
        x_title="Minutes of self-play and training",
        curves=[*dots, Curve("the mean rating", 0, mean_curve(histories))],
        levels=[(landmark.title, landmark.rating) for landmark in strength.landmarks(newest)],
        logarithmic=True,
    )
    picture = page.template("curve.svg").render(chart=chart, runs=len(runs))
    files.publish(path, picture.encode())
