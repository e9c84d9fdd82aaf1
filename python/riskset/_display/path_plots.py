"""The coefficient paths and the cross-validation curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._errors import DataError
from .._types import Array, Floats, Ints
from .canvas import COLOURS, GREY, axes, colour, guide, literals, spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_X_TITLES = {"lambda": "log(lambda)", "norm": "L1 norm", "dev": "Share of deviance explained"}
_MOST_LINES = 400
#: A crowded path is drawn this many steps past its marked lambda, to show where it is heading.
_STEPS_PAST_MARK = 4
_LABEL_POINTS = 8


def _count_on_top(ax: Axes, x: Floats, n_nonzero: Array) -> None:
    steps = np.unique(np.abs(x[:, None] - np.linspace(x.min(), x.max(), 9)).argmin(axis=0))
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[steps], [str(count) for count in n_nonzero[steps]])
    top.set_xlabel("Non-zero coefficients")


def _positive(lambdas: Floats) -> int:
    count = int(np.count_nonzero(lambdas))
    if count == 0:
        raise DataError("There is no positive lambda to put on a log scale.")
    return count


def _inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def _choose_named(coefs: Floats, focus: int, most: int) -> tuple[Ints, int]:
    """The rows to name, and the number of steps to draw.

    With more paths than names, those are the largest at the step `focus`. The drawing then ends
    soon after it: later coefficients would dwarf them, and they often return to zero.
    """
    entered = np.flatnonzero(coefs.any(axis=1))
    if len(entered) <= most or most == 0:
        return entered[:most], coefs.shape[1]
    # Where nothing has entered yet, look at what comes first.
    focus = max(focus, int(coefs.any(axis=0).argmax()))
    named = np.argsort(-np.abs(coefs[:, focus]), kind="stable")[:most]
    named = named[coefs[named, focus] != 0]
    all_stay = coefs[named, focus + 1 : focus + 1 + _STEPS_PAST_MARK].all(axis=0)
    return named, focus + 1 + int(np.cumprod(all_stay).sum())


def plot_path(
    ax: Axes | None,
    table: pd.DataFrame,
    dev_ratio: Floats,
    xvar: str,
    label: bool | int,
    mark: float | None,
) -> Axes:
    """`table` holds the coefficients by lambdas."""
    count = _positive(table.columns.to_numpy()) if xvar == "lambda" else len(dev_ratio)
    ax, coefs = axes(ax, 7.2, 4.8), table.to_numpy()[:, :count]
    lambdas = table.columns.to_numpy()[:count]
    # Each name takes a line and a quarter of the axes' height.
    room = int(72 * _inches(ax)[1] / (1.25 * _LABEL_POINTS)) - 1
    n_named = max(min(15 if label is True or label is False else int(label), 30, room), 0)
    focus = count - 1 if mark is None else int(np.abs(lambdas - mark).argmin())
    named, shown = _choose_named(coefs, focus, n_named)
    count = shown if label else count
    coefs, lambdas = coefs[:, :count], lambdas[:count]
    others = np.setdiff1d(np.flatnonzero(coefs.any(axis=1)), named)
    scales = {"norm": np.abs(coefs).sum(axis=0), "dev": dev_ratio[:count]}
    x = np.log(lambdas) if xvar == "lambda" else scales[xvar]
    if len(others) > _MOST_LINES:
        from matplotlib.collections import LineCollection

        lines = [np.column_stack([x, row]) for row in coefs[others]]
        ax.add_collection(LineCollection(lines, colors="#BBBBBB", linewidths=0.3, rasterized=True))
    elif len(others):
        ax.plot(x, coefs[others].T, color="#C4C4C4", linewidth=0.5)
    by_height = named[np.argsort(coefs[named, -1])]
    for k, row in enumerate(by_height):
        ax.plot(x, coefs[row], color=colour(k), linewidth=1.4, marker="o" if count == 1 else None)
    ax.hlines(0, x.min(), x.max(), color=GREY, linewidth=0.6)
    ax.set(xlabel=_X_TITLES[xvar], ylabel="Coefficient")
    _count_on_top(ax, x, np.count_nonzero(coefs, axis=0))
    if mark is not None and lambdas[-1] <= mark <= lambdas[0]:
        at = float(np.interp(-mark, -lambdas, x))
        ax.axvline(at, **guide())
        ax.annotate(
            f" lambda = {mark:.3g}",
            (at, 0.98),
            xycoords=("data", "axes fraction"),
            va="top",
            color=GREY,
            fontsize=8,
        )
    if label and len(named):
        _name_paths(ax, x, coefs[by_height, -1], literals(table.index[by_height], 24))
    return ax


def _name_paths(ax: Axes, x: Floats, ends: Floats, names: list[str]) -> None:
    """Names in a margin beside the least penalised end, each joined to its path."""
    from matplotlib.text import Text

    low, high = ax.get_ylim()
    width, height = _inches(ax)
    gap = (high - low) * 1.25 * _LABEL_POINTS / (72 * height)
    heights = spread(ends, gap, low + gap, high - gap)
    reach, widest = float(x[-1] - x[0]) or 1.0, 0.0
    for k, (name, end, level) in enumerate(zip(names, ends, heights, strict=True)):
        link = {
            "arrowstyle": "-",
            "color": colour(k),
            "linewidth": 0.5,
            "relpos": (float(reach < 0), 0.5),
        }
        side = "right" if reach < 0 else "left"
        text = ax.annotate(
            name,
            (x[-1], end),
            (x[-1] + 0.05 * reach, level),
            ha=side,
            va="center",
            color=colour(k),
            fontsize=_LABEL_POINTS,
            arrowprops=link,
        )
        widest = max(widest, Text.get_window_extent(text).width / ax.figure.dpi)
    # The names' share of the width, with some to spare for a layout that narrows the axes.
    share = min(1.1 * widest / width + 0.01, 0.7)
    ax.set_xlim(*sorted([x[0] - 0.03 * reach, x[0] + (1.08 / (1 - share) - 0.03) * reach]))
    ax.set_xticks([tick for tick in ax.get_xticks() if x.min() <= tick <= x.max()])


def _worth_showing(table: pd.DataFrame, best: int) -> int:
    """The steps up to where the score is so far past its best that more would flatten the rest."""
    gaps = (table["estimate"] - table["estimate"].iloc[best]).abs().to_numpy()
    limit = max(1.5 * gaps[: best + 1].max(), 3 * table["std_error"].iloc[best])
    beyond = np.flatnonzero(gaps[best:] > limit)
    return best + max(int(beyond[0]), 2) + 1 if len(beyond) else len(gaps)


def plot_cross_validation(
    ax: Axes | None, tidy: pd.DataFrame, chosen: dict[str, float], measure: str
) -> Axes:
    """`chosen` names the two lambdas to mark."""
    table, ax = tidy.head(_positive(tidy["lambda"].to_numpy())), axes(ax)
    best = int((table["lambda"] - min(chosen.values())).abs().argmin())
    left_out = len(table) - len(table := table.head(_worth_showing(table, best)))
    x, bars = np.log(table["lambda"].to_numpy()), {"ecolor": "#BBBBBB", "elinewidth": 0.8}
    mean, se = table["estimate"], table["std_error"]
    ax.errorbar(x, mean, se, fmt="o", color=COLOURS[1], markersize=3, capsize=1.5, **bars)  # type: ignore[arg-type]
    for (name, lam), style in zip(chosen.items(), ("--", ":"), strict=True):
        if lam > 0:
            line = guide(linestyle=style, color="#333333", linewidth=1, label=f"{name} = {lam:.3g}")
            ax.axvline(np.log(lam), **line)
    ax.legend(frameon=True, edgecolor="none", fontsize=9)
    note = f"; {left_out} smaller lambdas score worse and are not shown" if left_out else ""
    ax.set(xlabel=f"log(lambda){note}", ylabel=measure.capitalize())
    _count_on_top(ax, x, table["n_nonzero"].to_numpy())
    return ax
