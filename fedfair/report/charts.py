"""Where a chart's marks go, in percent from its top left corner. The template draws them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fedfair.metrics.confusion import Estimate

MAX_SERIES = 8


class Point(NamedTuple):
    label: str
    ratio: Estimate
    tpr: Estimate
    on_frontier: bool
    chosen: bool


class Dot(NamedTuple):
    label: str
    x: float
    y: float
    whiskers: list[tuple[float, float, float, float]]
    chosen: bool


class Scale(NamedTuple):
    ticks: dict[float, str]
    """Rising values, each with its text. The first and the last are the ends."""

    def at(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        return round(100 * min(max((value - low) / (high - low), 0), 1), 2)


class Chart(NamedTuple):
    title: str
    alternative: str
    """What it shows, for someone who cannot see it."""
    x_name: str
    x: Scale
    y: Scale
    lines: dict[str, list[tuple[float, float]]]
    dots: Sequence[Dot] = ()
    band: tuple[float, float, float, float] | None = None
    """The x, y, width and height of the region at or above the bar."""


def frontier(points: Sequence[Point], tpr_name: str, ratio_name: str, bar: float) -> Chart:
    known: list[Any] = [p for p in points if None not in (p.ratio.value, p.tpr.value)]
    heights = [end for p in known for end in (p.tpr.value, *(p.tpr.interval or ()))]
    x, y = _scale([0, 1]), _scale(heights, _percent)
    dots = []
    for point in known:
        left, top = x.at(point.ratio.value), 100 - y.at(point.tpr.value)
        whiskers = []
        if point.chosen or len(known) <= 2 * MAX_SERIES:
            across, up = point.ratio.interval, point.tpr.interval
            whiskers += [(x.at(across[0]), top, x.at(across[1]), top)] if across else []
            whiskers += [(left, 100 - y.at(up[0]), left, 100 - y.at(up[1]))] if up else []
        dots.append(Dot(point.label, left, top, whiskers, point.chosen))
    edge = sorted((dot.x, dot.y) for dot, p in zip(dots, known, strict=True) if p.on_frontier)
    unbeaten = ", ".join(p.label for p in known if p.on_frontier) or "none"
    return Chart(
        f"{tpr_name} (higher is better)",
        f"{tpr_name} against the {ratio_name}, for the models in the table. Those that no other "
        f"beats on both: {unbeaten}.",
        f"{ratio_name} (right is fairer; shaded from {bar:g})",
        x,
        y,
        {"": edge},
        dots,
        (x.at(bar), 0, 100 - x.at(bar), 100),
    )


def curves(
    title: str,
    histories: Mapping[str, Sequence[dict[str, Any]]],
    key: str,
    text: Callable[[float], str],
    bar: float | None = None,
) -> Chart:
    """`key` by round, in each of these histories. `text` writes its values."""
    series = {
        name: points
        for name, history in list(histories.items())[:MAX_SERIES]
        if (points := [(e["round"], e[key]) for e in history if e.get(key) is not None])
    }
    every = [point for points in series.values() for point in points]
    x = _scale([0, 5, *(at for at, _ in every)])
    y = _scale(
        [0, 1] if bar else [value for _, value in every],
        _percent if text(0).endswith("%") else "{:g}".format,
    )
    lines = {
        name: [(x.at(at), 100 - y.at(value)) for at, value in points]
        for name, points in series.items()
    }
    courses = "; ".join(
        f"{name} goes from {text(points[0][1])} to {text(points[-1][1])}"
        for name, points in series.items()
    )
    band = (0, 0, 100, 100 - y.at(bar)) if bar else None
    return Chart(title, f"{title}, by round: {courses}.", "round", x, y, lines, band=band)


def _scale(values: Sequence[float], text: Callable[[float], str] = "{:g}".format) -> Scale:
    """At most six round steps that cover the values."""
    low, high = min(values, default=0), max(values, default=1)
    rough = max(high - low, 1e-3) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough - 1e-12)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return Scale({step * n: text(round(step * n, 9)) for n in range(first, last + 1)})


def _percent(value: float) -> str:
    return f"{round(100 * value, 4):g}%"
