"""The forest plot, and the check of proportional hazards."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import DataError
from .._types import Floats
from .canvas import COLOURS, GREY, axes, guide, literal, literals, pyplot
from .report import p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FOREST_ROWS = 200


@dataclass(frozen=True)
class ForestRow:
    label: str
    #: Whether it belongs under a heading.
    is_level: bool
    #: The ratio, the ends of its interval and its p-value; or what to say instead.
    result: Sequence[float] | str = ""


@dataclass(frozen=True)
class Trend:
    """One coefficient over transformed time: residuals at `x`, and a smooth on `grid`."""

    title: str
    constant: float
    x: Floats
    residuals: Floats
    grid: Floats
    smooth: Floats
    margin: Floats
    #: By position: the real time.
    ticks: dict[float, float]


def _ratio(value: float) -> str:
    return f"{value:.2f}" if 0.095 <= value < 100 else f"{value:.2g}"


def plot_forest(ax: Axes | None, rows: Sequence[ForestRow], level: float, note: str) -> Axes:
    if not 0 < len(rows) <= _MOST_FOREST_ROWS:
        raise DataError(f"A forest plot needs 1 to {_MOST_FOREST_ROWS} rows, not {len(rows):,}.")
    ax = axes(ax, 7.6, 1.2 + 0.27 * len(rows) + 0.35 * bool(note))
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    def beside(y: float, interval: str, p: str = "", **style: Any) -> None:
        for text, offset in ((interval, 8), (p, 122)):
            ax.annotate(
                text,
                (1, y),
                (offset, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                va="center",
                fontsize=9,
                annotation_clip=False,
                **style,
            )

    beside(-1, f"HR ({100 * level:g}% CI)", "p", fontweight="bold")
    for y, row in enumerate(rows):
        if row.result == "reference":
            ax.plot(1, y, "s", color=GREY, markerfacecolor="white", markersize=5)
        if not isinstance(row.result, str):
            ratio, low, high, p = row.result
            ax.plot(np.clip([low, high], 1e-12, 1e12), [y, y], color=COLOURS[0], linewidth=1.4)
            ax.plot(np.clip(ratio, 1e-12, 1e12), y, "s", color=COLOURS[0], markersize=5)
            beside(y, f"{_ratio(ratio)} ({_ratio(low)} to {_ratio(high)})", p_value(p))
        elif row.result:
            beside(y, row.result, color=GREY)
    ax.axvline(1, **guide())
    ax.set(xscale="log", xlabel="Hazard ratio", ylim=(len(rows) - 0.4, -0.6))
    ax.set_yticks(range(len(rows)), literals(row.label for row in rows))
    for tick, row in zip(ax.get_yticklabels(), rows, strict=True):
        tick.set(fontweight="normal" if row.is_level else "bold", fontsize=9)
    if note:
        below: dict[str, Any] = {
            "xycoords": ax.xaxis.label,
            "textcoords": "offset points",
            "ha": "center",
            "va": "top",
        }
        ax.annotate(note.replace("; ", ";\n"), (0.5, 0), (0, -6), fontsize=8, color=GREY, **below)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


def plot_trends(ax: Axes | None, trends: Sequence[Trend]) -> Axes:
    panels = [ax]
    if len(trends) > 1:
        width = 2 if len(trends) in (2, 4) else 3
        height = math.ceil(len(trends) / width)
        figure = pyplot().figure(figsize=(3.7 * width, 2.9 * height), layout="constrained")
        panels = [figure.add_subplot(height, width, k + 1) for k in range(len(trends))]
    drawn = [axes(panel) for panel in panels]
    for panel, trend in zip(drawn, trends, strict=True):
        dots = {"markersize": 1.5, "rasterized": True} if len(trend.x) > 2000 else {"markersize": 4}
        panel.plot(trend.x, trend.residuals, ".", color=GREY, alpha=0.5, **dots)
        low, high = trend.smooth - trend.margin, trend.smooth + trend.margin
        panel.fill_between(trend.grid, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
        panel.plot(trend.grid, trend.smooth, color=COLOURS[0])
        panel.axhline(trend.constant, **guide(color=COLOURS[1], zorder=3))
        panel.set(xlabel="Time", ylabel="Coefficient")
        panel.set_title(literal(trend.title, 200), fontsize=10)
        panel.set_xticks(list(trend.ticks), [f"{time:g}" for time in trend.ticks.values()])
    return drawn[0]
