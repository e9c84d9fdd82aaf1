"""Survival curves, with bands and the numbers at risk."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._types import Floats
from .canvas import GREY, axes, colour, legend, literal
from .report import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 500
# More of each than this make a plot unreadable.
_MOST_NAMED = 8
_MOST_BANDED = 4
_MOST_CENSOR_MARKS = 300

#: By group: the numbers at risk at given times.
_Counts = Mapping[str, Callable[[Floats], Floats]]


def plot_curves(
    ax: Axes | None,
    tables: Sequence[pd.DataFrame],
    labels: Iterable[object],
    groups: _Counts,
    *,
    bands: bool | None,
    at_risk: bool | None,
    marks: bool,
) -> Axes:
    """Each table is one tidy curve. `marks` puts the censoring times on them."""
    at_risk = 0 < len(groups) <= _MOST_NAMED if at_risk is None else at_risk
    is_few, is_crowded = len(tables) <= _MOST_NAMED, _MOST_BANDED < len(tables) <= _MOST_NAMED
    ax = axes(ax, 8.8 if is_crowded else 6.4, 4.4 + (0.4 + 0.2 * len(groups) if at_risk else 0))
    origin, handles = min((t["time"].to_numpy().min(initial=0) for t in tables), default=0), []
    for k, table in enumerate(tables):
        time, estimate = np.append(origin, table["time"]), np.append(1, table["estimate"])
        handles += ax.step(
            time,
            estimate,
            where="post",
            color=colour(k if is_few else 0),
            linewidth=1.5 if is_few else 0.6,
            alpha=1 if is_few else 0.4,
        )
        if (len(tables) <= _MOST_BANDED if bands is None else bands) and "conf_low" in table:
            low, high = np.append(1, table["conf_low"]), np.append(1, table["conf_high"])
            ax.fill_between(time, low, high, step="post", color=colour(k), alpha=0.15, linewidth=0)
        if is_few and marks and len(ends := table[table["n_censor"] > 0]) <= _MOST_CENSOR_MARKS:
            ax.plot(ends["time"], ends["estimate"], "|", color=colour(k), markersize=6)
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02))
    if is_few and len(tables) > 1:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_crowded else {}
        legend(ax, handles, _without_common_names(labels), **beside)
    if at_risk:
        _at_risk_table(ax, groups, is_coloured=len(groups) == len(tables))
    return ax


def _without_common_names(labels: Iterable[object]) -> list[str]:
    """Long labels lose the `column=` that they all have, so that the levels stay in view."""
    texts = [printable(label, 400) for label in labels]
    if max(map(len, texts)) <= 28:
        return texts
    for name in re.findall(r"(?:^|, )([^=,]+=)", texts[0]):
        if all(name in text for text in texts):
            texts = [text.replace(name, "", 1) for text in texts]
    return texts


def _at_risk_table(ax: Axes, groups: _Counts, is_coloured: bool) -> None:
    left, right = ax.get_xlim()
    ticks = np.array([tick for tick in ax.get_xticks() if left <= tick <= right])
    ax.set_xticks(ticks)

    def write(text: str, x: float, row: int, system: str, nudge: float = 0, **style: Any) -> None:
        ax.annotate(
            text,
            (x, 0),
            (nudge, -44 - 13 * row),
            xycoords=(system, "axes fraction"),
            textcoords="offset points",
            fontsize=9,
            annotation_clip=False,
            **style,
        )

    write("Number at risk", 0, 0, "axes fraction", color=GREY)
    names = _without_common_names(groups)
    for row, (count_at, label) in enumerate(zip(groups.values(), names, strict=True)):
        shade = colour(row) if is_coloured else "#333333"
        write(literal(label, 28), 0, row + 1, "axes fraction", -10, ha="right", color=shade)
        for tick, count in zip(ticks, count_at(ticks), strict=True):
            write(f"{count:.0f}", tick, row + 1, "data", ha="center", color=shade)
