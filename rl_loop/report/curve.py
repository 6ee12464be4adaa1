"""The learning curve of several runs of one recipe, pooled, as an SVG picture."""

from collections.abc import Sequence
from pathlib import Path

from minigo import files
from minigo.errors import InputError
from rl_loop.report import charts, page, smoothing, strength
from rl_loop.report.charts import Curve
from rl_loop.report.runs import Run
from rl_loop.run.metrics import Metrics


def _points(lines: list[Metrics]) -> list[tuple[float, ...]]:
    return [(x["seconds"] / 60, x["rating"], x["rating_low"], x["rating_high"]) for x in lines]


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
        Curve(run.name, 0, [point[:2] for point in _points(lines)])
        for run, lines in zip(runs, histories, strict=True)
    ]
    chart = charts.lay_out(
        title=f"Rating on {newest['scale']} at {newest['rated_readouts']} readouts a move",
        x_title="Minutes of self-play and training",
        curves=[*dots, Curve("the trend", 0, smoothing.trend_line(_points(every_line)))],
        levels=[(landmark.title, landmark.rating) for landmark in strength.landmarks(newest)],
        logarithmic=True,
        is_tall=True,
    )
    picture = page.template("curve.svg").render(chart=chart, runs=len(runs))
    files.publish(path, picture.encode())
