"""The trend through ratings that are each too uncertain to show it."""

from collections.abc import Sequence

import numpy as np

_WIDTH = 0.3  # the deviation of the window, in the logarithm of the age
_POINTS = 40
_LEAST_MARGIN = 30.0  # No rating outweighs others by more than generations truly differ.


def trend_line(ratings: Sequence[tuple[float, ...]]) -> list[tuple[float, ...]]:
    """(age, rating) from (age, rating, low, high), by local linear regression over log age.

    A rating counts by its nearness, and by the inverse square of its interval's width.
    """
    points = np.array([point for point in ratings if point[0] > 0]).reshape(-1, 4)
    if len(set(points[:, 0])) < 2:
        return [(age, rating) for age, rating, *_ in points.tolist()]
    ages, values = np.log(points[:, 0]), points[:, 1]
    precision = 1 / np.maximum((points[:, 3] - points[:, 2]) / 2, _LEAST_MARGIN) ** 2
    line: list[tuple[float, ...]] = []
    for age in np.linspace(ages.min(), ages.max(), _POINTS):
        offsets = ages - age
        # Across a gap between ratings the window widens, so that it holds two ages to join.
        width = max(_WIDTH, np.unique(np.abs(offsets))[:2].max() / 2)
        weights = precision * np.exp(-((offsets / width) ** 2) / 2)
        _, height = np.polyfit(offsets, values, deg=1, w=np.sqrt(weights))
        line.append((float(np.exp(age)), float(height)))
    return line
