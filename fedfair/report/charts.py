"""The page's charts, as inline SVG whose text stays text."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fedfair.metrics.confusion import Estimate
from fedfair.progress import printable
from fedfair.report.document import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SERIES = 8
MAX_GROUPS = 24
RATE_TITLES = {"fpr": "Negatives wrongly flagged (FPR)", "tpr": "Positives caught (TPR)"}
# Okabe and Ito's colours. Markers and dashes differ too, for print in black and white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
_MARKERS = "osD^vPX*"
_DASHES = ("-", "--", "-.", ":")
_GREY, _BAND = "#66707a", "#e4f2e9"
_WIDTH, _TOP, _RIGHT, _AXIS, _LEGEND_LINE = 4.6, 0.12, 0.15, 0.48, 0.19
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Point(NamedTuple):
    label: str
    ratio: Estimate
    tpr: Estimate
    on_frontier: bool
    chosen: bool


def svg(chart: Chart, salt: str) -> str:
    """`salt` keeps the ids of one chart apart from those of the others in the page."""
    from matplotlib import rc_context, rcParamsDefault
    from matplotlib.figure import Figure

    defaults = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        figure = Figure()
        chart.draw(axes := figure.add_subplot())
        # Margins by arithmetic: a layout engine would draw everything twice more.
        legend = axes.get_legend()
        below = _AXIS + (_LEGEND_LINE * len(legend.texts) + 0.1 if legend else 0)
        height = chart.height + below - _AXIS
        figure.set_size_inches(_WIDTH, height)
        figure.subplots_adjust(
            bottom=below / height, top=1 - _TOP / height, right=1 - _RIGHT / _WIDTH
        )
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    drawn = text.getvalue()
    return drawn[drawn.index("<svg") :]


def frontier(points: Sequence[Point], tpr_name: str, ratio_name: str, bar: float) -> Chart:
    known: list[Any] = [p for p in points if None not in (p.ratio.value, p.tpr.value)]

    def draw(axes: Axes) -> None:
        axes.axvspan(bar, 1.03, color=_BAND, zorder=0)
        axes.text(
            (bar + 1.03) / 2,
            0.97,
            "fair",
            color="#1d6b3c",
            ha="center",
            va="top",
            transform=axes.get_xaxis_transform(),
        )
        edge = sorted((p.ratio.value, p.tpr.value) for p in known if p.on_frontier)
        axes.plot([x for x, _ in edge], [y for _, y in edge], color=_COLOURS[0], lw=1.2)
        for point in known:
            x, y = point.ratio.value, point.tpr.value
            colour = _COLOURS[1] if point.chosen else _COLOURS[0] if point.on_frontier else _GREY
            if point.chosen or len(known) <= 2 * MAX_SERIES:
                axes.plot(point.ratio.interval or [x, x], [y, y], color=colour, lw=0.8, alpha=0.35)
                axes.plot([x, x], point.tpr.interval or [y, y], color=colour, lw=0.8, alpha=0.35)
            axes.plot(
                x, y, "D" if point.chosen else "o", color=colour, ms=6, zorder=3 + point.chosen
            )
            axes.annotate(point.label, (x, y), (4, 4), textcoords="offset points", fontsize=9)
        axes.margins(y=0.12)
        axes.set(xlim=(0, 1.03), xlabel=f"{ratio_name} (right is fairer)", ylabel=tpr_name)
        axes.yaxis.set_major_formatter(_percent)
        axes.figure.subplots_adjust(left=0.17)

    return Chart(f"{tpr_name} against the {ratio_name}, with 95% intervals", draw, 3.3)


def group_rates(
    title: str, names: Sequence[str], series: Mapping[str, Sequence[Estimate]]
) -> Chart:
    """A dot and an interval for each group, in each of the `series`."""
    groups = [_short(name, 20) for name in names[:MAX_GROUPS]]

    def draw(axes: Axes) -> None:
        handles = []
        for index, estimates in enumerate(series.values()):
            shift, colour = 0.3 * (index - (len(series) - 1) / 2), _COLOURS[index]
            known: list[tuple[float, Any]] = [
                (i + shift, e) for i, e in enumerate(estimates[:MAX_GROUPS]) if e.value is not None
            ]
            for y, estimate in known:
                axes.plot(estimate.interval or [estimate.value] * 2, [y, y], color=colour, lw=1.4)
            xs, ys = [estimate.value for _, estimate in known], [y for y, _ in known]
            handles += axes.plot(xs, ys, _MARKERS[index], color=colour, ms=6, clip_on=False)
        axes.set_yticks(range(len(groups)), groups)
        axes.set(ylim=(len(groups) - 0.5, -0.5), xlim=(0, None))
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(_percent)
        axes.grid(False, axis="y")
        axes.figure.subplots_adjust(left=min(0.47, 0.06 + 0.021 * max(map(len, groups))))
        _legend(axes, handles, list(series))

    title += f", first {MAX_GROUPS} groups" if len(names) > MAX_GROUPS else ""
    return Chart(title, draw, 0.65 + len(groups) * (0.2 + 0.13 * len(series)))


def curves(
    title: str, series: Mapping[str, Sequence[dict[str, Any]]], key: str, bar: float | None = None
) -> Chart:
    """`key` by round, in each of these histories."""

    def draw(axes: Axes) -> None:
        handles = []
        for index, history in enumerate(list(series.values())[:MAX_SERIES]):
            known = [entry for entry in history if entry.get(key) is not None]
            rounds, values = [e["round"] for e in known], [e[key] for e in known]
            style = _DASHES[index % len(_DASHES)] if len(known) > 1 else "o"
            handles += axes.plot(rounds, values, style, color=_COLOURS[index], lw=1.4)
        if bar:
            axes.axhspan(bar, 1.02, color=_BAND, zorder=0)
            axes.set_ylim(0, 1.02)
        axes.set_xlabel("round")
        axes.locator_params(axis="x", integer=True, nbins=6)
        axes.locator_params(axis="y", nbins=5)
        axes.figure.subplots_adjust(left=0.14)
        _legend(axes, handles, list(series)[:MAX_SERIES])

    return Chart(title, draw, 2.4)


def _legend(axes: Axes, handles: list[Any], names: list[str]) -> None:
    if len(names) > 1:
        labels = [_short(name, 52) for name in names]
        corner = axes.figure.transFigure
        axes.legend(
            handles,
            labels,
            loc="lower left",
            bbox_to_anchor=(0.02, 0),
            bbox_transform=corner,
            borderaxespad=0,
        )


def _percent(value: float, _: float) -> str:
    return f"{round(100 * value, 4):g}%"


def _short(text: str, most: int) -> str:
    """Cut in the middle, as names that share a start differ at the end."""
    text = printable(text).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
