"""Lays out line charts. All places are percentages, so a chart fits any width without a script."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

_MAX_POINTS = 400
_TICKS, _TICKS_IF_TALL = 5, 9


class Curve(NamedTuple):
    """One series of points."""

    label: str
    colour: int  # a number in the page's palette
    points: Sequence[tuple[float, ...]]  # (x, y), or (x, y, low, high)
    dashed: bool = False


class Tick(NamedTuple):
    """A labelled place on an axis."""

    at: float  # percent, from the left or the top
    label: str


class Mark(NamedTuple):
    """Something that happened at one place along a chart."""

    at: float  # an x, or in a laid-out chart the percent from the left
    label: str
    text: str
    colour: int


class Trace(NamedTuple):
    """A curve, laid out."""

    curve: Curve
    line: str  # SVG points
    band: str


class Chart(NamedTuple):
    """A chart, laid out for the template."""

    title: str
    x_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    traces: list[Trace]
    levels: list[Tick]
    description: str  # for those who cannot see it
    marks: Sequence[Mark] = ()
    logarithmic: bool = False


def number(value: float) -> str:
    """Three digits, or all of them up to 9,999."""
    for unit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(unit, 1e4):
            return f"{value / unit:.3g}{letter}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ticks(values: Sequence[float], count: int = _TICKS) -> list[float]:
    """A few round numbers, evenly spaced, that span the values."""
    low, high = min(values), max(values)
    rough = max(high - low, abs(high) / 50, 1e-3) / count
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _axis(
    values: Sequence[float], downwards: bool, count: int = _TICKS
) -> tuple[Callable[[float], float], list[Tick]]:
    """Heights get round ends. The other axis ends with its values."""
    marks = ticks(values, count)
    start, end = (marks[-1], marks[0]) if downwards else (marks[0], max(values) or marks[-1])
    marks = [mark for mark in marks if mark <= max(start, end)]

    def place(value: float) -> float:
        return round(100 * (value - start) / (end - start), 2)

    return place, [Tick(place(mark), number(mark)) for mark in marks]


def _logarithmic_axis(values: Sequence[float]) -> tuple[Callable[[float], float], list[Tick]]:
    """It ends with its values, which are above 0, and spans at least a factor of 3."""
    end = max(values)
    start = min(*values, end / 3)
    powers = range(math.floor(math.log10(start)), math.floor(math.log10(end)) + 1)
    factors = (1, 2, 5) if end / start <= 300 else (1,)
    marks = [factor * 10.0**power for power in powers for factor in factors]

    def place(value: float) -> float:
        return round(100 * math.log(value / start) / math.log(end / start), 2)

    return place, [Tick(place(mark), number(mark)) for mark in marks if start <= mark <= end]


def _thinned(curve: Curve, logarithmic: bool) -> Curve:
    points = [point for point in curve.points if all(map(math.isfinite, point))]
    if logarithmic:  # Early points lie far apart there, and none of them must go.
        points = [point for point in points if point[0] > 0]
        if len(points) > _MAX_POINTS:
            kept = {round(len(points) ** (at / (_MAX_POINTS - 1))) for at in range(_MAX_POINTS)}
            points = [points[count - 1] for count in sorted(kept)]
        return curve._replace(points=points)
    return curve._replace(points=points[:: -(len(points) // _MAX_POINTS + 1)][::-1])


def lay_out(
    title: str,
    x_title: str,
    curves: Sequence[Curve],
    levels: Sequence[tuple[str, float]] = (),
    including: Sequence[float] = (),
    marks: Sequence[Mark] = (),
    *,
    logarithmic: bool = False,
    is_tall: bool = False,
) -> Chart | None:
    """With named horizontal `levels`, and room for the values `including`. None if it is empty.

    Only the x axis can be `logarithmic`. A tall chart has finer ticks, and so less empty room.
    """
    curves = [thin for curve in curves if (thin := _thinned(curve, logarithmic)).points]
    marks = [mark for mark in marks if mark.at > 0 or not logarithmic]
    points = [point for curve in curves for point in curve.points]
    if not points:
        return None
    heights = [y for point in points for y in point[1:]]
    places = [point[0] for point in points] + [mark.at for mark in marks]
    across, x_ticks = _logarithmic_axis(places) if logarithmic else _axis([0, *places], False)
    heights += [height for _, height in levels]
    down, y_ticks = _axis(
        [*heights, *including], downwards=True, count=_TICKS_IF_TALL if is_tall else _TICKS
    )

    def path(curve: Curve, column: int) -> list[str]:
        return [f"{across(p[0])},{down(p[column])}" for p in curve.points if len(p) > column]

    traces = [
        # The first point comes twice, so that a curve of one point is a dot.
        Trace(
            curve,
            " ".join(path(curve, 1)[:1] + path(curve, 1)),
            " ".join(path(curve, 2) + path(curve, 3)[::-1]),
        )
        for curve in curves
    ]
    description = "; ".join(
        f"{curve.label} goes from {number(curve.points[0][1])} to {number(curve.points[-1][1])}"
        for curve in curves
    )
    return Chart(
        title=title,
        x_title=x_title,
        x_ticks=x_ticks,
        y_ticks=y_ticks,
        traces=traces,
        levels=[Tick(down(height), name) for name, height in levels],
        description=description,
        marks=[mark._replace(at=across(mark.at)) for mark in marks],
        logarithmic=logarithmic,
    )
