"""Survival curves, with bands and the numbers at risk."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._types import Floats
from .canvas import GREY, axes, colour, legend, literals
from .report import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 500
# More of each than this make a plot unreadable.
_MOST_NAMED = 8
_MOST_BANDED = 4
_MOST_CENSOR_MARKS = 300
_WIDEST_NAME = 28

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
    prefixes: Sequence[str],
) -> Axes:
    """Each table is one tidy curve. `marks` puts the censoring times on them."""
    at_risk = 0 < len(groups) <= _MOST_NAMED if at_risk is None else at_risk
    is_few, is_crowded = len(tables) <= _MOST_NAMED, _MOST_BANDED < len(tables) <= _MOST_NAMED
    ax = axes(ax, 8.8 if is_crowded else 6.4, 4.4 + (0.4 + 0.2 * len(groups) if at_risk else 0))
    origin = min((table["time"].to_numpy().min(initial=0) for table in tables), default=0)
    times, names = [np.append(origin, t["time"]) for t in tables], _names(labels, prefixes)
    style: dict[str, Any] = {"linewidth": 1.5} if is_few else {"linewidth": 0.6, "alpha": 0.4}
    # The curves come first, which is the order in which `ax.legend(labels)` gives out labels.
    lines = [
        ax.step(
            time, np.append(1, table["estimate"]), where="post", color=colour(k * is_few), **style
        )[0]
        for k, (time, table) in enumerate(zip(times, tables, strict=True))
    ]
    for k, (time, table) in enumerate(zip(times, tables, strict=True)):
        if (len(tables) <= _MOST_BANDED if bands is None else bands) and "conf_low" in table:
            low, high = np.append(1, table["conf_low"]), np.append(1, table["conf_high"])
            ax.fill_between(time, low, high, step="post", color=colour(k), alpha=0.15, linewidth=0)
        if is_few and marks and len(ends := table[table["n_censor"] > 0]) <= _MOST_CENSOR_MARKS:
            ax.plot(ends["time"], ends["estimate"], "|", color=colour(k), markersize=6)
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02))
    if is_few and len(tables) > 1:
        for line, name in zip(lines, literals(names), strict=True):
            line.set_label(name)
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_crowded else {}
        legend(ax, lines, names, **beside)
    if at_risk:
        is_own = is_few and len(groups) == len(tables)
        _at_risk_table(
            ax,
            dict(zip(_names(groups, prefixes), groups.values(), strict=True)),
            is_own,
            is_own and names == _names(groups, prefixes),
        )
    return ax


def _names(labels: Iterable[object], prefixes: Sequence[str]) -> list[str]:
    """Long labels lose each `variable=`, so that the levels stay in view."""
    texts = [printable(label, 1000) for label in labels]
    if max(map(len, texts), default=0) <= _WIDEST_NAME or not prefixes:
        return texts
    pattern = re.compile(f"(^|, )(?:{'|'.join(map(re.escape, prefixes))})")
    shorter = [pattern.sub(r"\1", text) for text in texts]
    return shorter if len(set(shorter)) == len(set(texts)) else texts


def _at_risk_table(ax: Axes, groups: _Counts, is_coloured: bool, follows_legend: bool) -> None:
    from .row_label import RowLabel

    left, right = ax.get_xlim()
    ticks = np.array([tick for tick in ax.get_xticks() if left <= tick <= right])
    ax.set_xticks(ticks)

    def place(x: float, row: int, system: str, nudge: float = 0) -> dict[str, Any]:
        at = {"xy": (x, 0), "xycoords": (system, "axes fraction"), "annotation_clip": False}
        return {
            **at,
            "xytext": (nudge, -44 - 13 * row),
            "textcoords": "offset points",
            "fontsize": 9,
        }

    ax.annotate("Number at risk", color=GREY, **place(0, 0, "axes fraction"))
    for row, (name, count_at) in enumerate(
        zip(literals(groups, _WIDEST_NAME), groups.values(), strict=True)
    ):
        shade, at = (
            colour(row) if is_coloured else "#333333",
            place(0, row + 1, "axes fraction", -10),
        )
        ax.add_artist(RowLabel(name, follows_legend, ha="right", color=shade, clip_on=False, **at))
        for tick, count in zip(ticks, count_at(ticks), strict=True):
            ax.annotate(f"{count:.0f}", ha="center", color=shade, **place(tick, row + 1, "data"))
