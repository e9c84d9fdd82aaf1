"""The forest plot, and the check of proportional hazards."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import DataError, suggestion
from .._formula.design import Coding
from .._types import Bools
from .canvas import COLOURS, GREY, axes, guide, literal, pyplot
from .report import p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._models.cox_fit import CoxFit
    from .._models.zph import ProportionalHazardsTest

_MOST_FOREST_ROWS = 200
_MOST_PANELS = 12
_HEADING, _REFERENCE, _EMPTY = -1, -2, -3


def _forest_rows(fit: CoxFit) -> list[tuple[str, int, bool]]:
    """Each row's text, its coefficient or kind, and whether it belongs under a heading."""
    design, rows = fit._design, []
    for (term, _), label, span in zip(design.coded, design.labels, design.spans, strict=True):
        coding = design.codings.get(term[0]) if len(term) == 1 else None
        if coding is None and len(span) == 1:
            rows.append((design.names[span[0]], span[0], False))
            continue
        rows.append((label, _HEADING, False))
        if coding is not None and coding.scheme == "treatment":
            rows += _level_rows(coding, span, fit._is_aliased)
        else:
            names = [design.names[j] for j in span] if coding is None else coding.suffixes(False)
            rows += [(name, j, True) for name, j in zip(names, span, strict=True)]
    return rows


def _level_rows(coding: Coding, span: range, is_aliased: Bools) -> list[tuple[str, int, bool]]:
    kinds = dict(zip(coding.levels, [_REFERENCE, *span], strict=True))
    last = kinds[coding.seen[-1]]
    # With no row at the first level, the last is aliased, and so the rest are set against that.
    if coding.seen[0] != coding.levels[0] and is_aliased[last]:
        kinds[coding.seen[-1]] = _REFERENCE
    return [
        (level, kind if level in coding.seen else _EMPTY, True) for level, kind in kinds.items()
    ]


def _ratio(value: float) -> str:
    return f"{value:.2f}" if 0.095 <= value < 100 else f"{value:.2g}"


def plot_forest(fit: CoxFit, ax: Axes | None, level: float) -> Axes:
    rows, tidy = _forest_rows(fit), fit._tidy(True, level)
    if not 0 < len(rows) <= _MOST_FOREST_ROWS:
        raise DataError(f"A forest plot needs 1 to {_MOST_FOREST_ROWS} rows, not {len(rows):,}.")
    ax = axes(ax, 7.6, 1.2 + 0.27 * len(rows))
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
    for y, (_, j, _) in enumerate(rows):
        if j == _REFERENCE:
            ax.plot(1, y, "s", color=GREY, markerfacecolor="white", markersize=5)
            beside(y, "reference", color=GREY)
        elif j == _EMPTY:
            beside(y, "no rows", color=GREY)
        elif j >= 0 and (fit._is_aliased[j] or fit._result["diverging"][j]):
            beside(y, "aliased" if fit._is_aliased[j] else "may be infinite", color=GREY)
        elif j >= 0:
            estimate, low, high = (tidy[name][j] for name in ("estimate", "conf_low", "conf_high"))
            ax.plot(np.clip([low, high], 1e-12, 1e12), [y, y], color=COLOURS[0], linewidth=1.4)
            ax.plot(np.clip(estimate, 1e-12, 1e12), y, "s", color=COLOURS[0], markersize=5)
            beside(
                y,
                f"{_ratio(estimate)} ({_ratio(low)} to {_ratio(high)})",
                p_value(tidy["p_value"][j]),
            )
    ax.axvline(1, **guide())
    ax.set(xscale="log", xlabel="Hazard ratio", ylim=(len(rows) - 0.4, -0.6))
    ax.set_yticks(range(len(rows)), [literal(text) for text, _, _ in rows])
    for tick, (_, _, is_level) in zip(ax.get_yticklabels(), rows, strict=True):
        tick.set(fontweight="normal" if is_level else "bold", fontsize=9)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


def plot_proportionality(test: ProportionalHazardsTest, term: str | None, ax: Axes | None) -> Axes:
    design, p = test._fit._design, test.table["p"].to_numpy()[:-1]
    p_of = np.repeat(p, design.widths)
    columns = [j for j in np.argsort(p_of, kind="stable").tolist() if not test._fit._is_aliased[j]]
    if term is not None:
        spans = dict(zip(design.labels, design.spans, strict=True))
        columns = [j for j in columns if design.names[j] == term or j in spans.get(term, ())]
        if not columns:
            raise DataError(
                f"The fit has no estimate for {term!r}.{suggestion(term, design.names)}"
            )
    columns = sorted(columns[: _MOST_PANELS if ax is None else 1])
    panels = [ax]
    if ax is None and len(columns) > 1:
        width = 2 if len(columns) in (2, 4) else 3
        height = math.ceil(len(columns) / width)
        figure = pyplot().figure(figsize=(3.7 * width, 2.9 * height), layout="constrained")
        panels = [figure.add_subplot(height, width, k + 1) for k in range(len(columns))]
    drawn = [axes(panel) for panel in panels]
    trend = test._trend()
    for panel, j in zip(drawn, columns, strict=True):
        is_many = len(trend.x) > 2000
        panel.plot(
            trend.x,
            trend.residuals[:, j],
            ".",
            color=GREY,
            markersize=1.5 if is_many else 4,
            alpha=0.5,
            rasterized=is_many,
        )
        smooth, margin = trend.smooth[:, j], 1.96 * trend.se[:, j]
        panel.fill_between(
            trend.grid, smooth - margin, smooth + margin, color=COLOURS[0], alpha=0.2, linewidth=0
        )
        panel.plot(trend.grid, smooth, color=COLOURS[0])
        panel.axhline(test._fit._beta[j], **guide(color=COLOURS[1], zorder=3))
        panel.set(xlabel="Time", ylabel="Coefficient")
        panel.set_title(
            f"{literal(design.names[j], 28)} (term p = {p_value(p_of[j])})", fontsize=10
        )
        panel.set_xticks(trend.ticks, [f"{time:g}" for time in trend.tick_times])
    return drawn[0]
