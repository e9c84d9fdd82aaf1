"""The coefficient paths and the cross-validation curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._errors import DataError
from .._types import Array, Floats
from .canvas import COLOURS, GREY, axes, colour, guide, literals, spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_X_TITLES = {"lambda": "log(lambda)", "norm": "L1 norm", "dev": "Share of deviance explained"}
_MOST_LINES = 400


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
    scales = {"norm": np.abs(coefs).sum(axis=0), "dev": dev_ratio}
    x = np.log(lambdas) if xvar == "lambda" else scales[xvar]
    # With more paths than labels, name those that matter at the marked lambda.
    focus = -1 if mark is None else int(np.abs(lambdas - mark).argmin())
    order = np.lexsort((-np.abs(coefs).max(axis=1), -np.abs(coefs[:, focus])))
    order = order[coefs[order].any(axis=1)]
    n_named = min(15 if label is True or label is False else int(label), 30, len(order))
    named, others = order[:n_named], order[n_named:]
    if len(others) > _MOST_LINES:
        from matplotlib.collections import LineCollection

        lines = [np.column_stack([x, row]) for row in coefs[others]]
        ax.add_collection(LineCollection(lines, colors="#BBBBBB", linewidths=0.3, rasterized=True))
    elif len(others):
        ax.plot(x, coefs[others].T, color="#C4C4C4", linewidth=0.5)
    by_height = named[np.argsort(coefs[named, -1])]
    for k, row in enumerate(by_height):
        ax.plot(x, coefs[row], color=colour(k), linewidth=1.4, marker="o" if count == 1 else None)
    ax.axhline(0, color=GREY, linewidth=0.6)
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
    if label and n_named:
        _name_paths(ax, x, coefs[by_height, -1], literals(table.index[by_height], 24))
    return ax


def _name_paths(ax: Axes, x: Floats, ends: Floats, names: list[str]) -> None:
    """Names in a margin beside the least penalised end, each joined to its path."""
    low, high = ax.get_ylim()
    gap = (high - low) / 32
    heights = spread(ends, gap, low + gap, high - gap)
    reach = float(x[-1] - x[0]) or 1.0
    for k, (name, end, height) in enumerate(zip(names, ends, heights, strict=True)):
        link = {
            "arrowstyle": "-",
            "color": colour(k),
            "linewidth": 0.5,
            "relpos": (float(reach < 0), 0.5),
        }
        side = "right" if reach < 0 else "left"
        ax.annotate(
            name,
            (x[-1], end),
            (x[-1] + 0.05 * reach, height),
            ha=side,
            va="center",
            color=colour(k),
            fontsize=8,
            arrowprops=link,
        )
    room = 0.08 + 0.0155 * max(map(len, names))
    ax.set_xlim(*sorted([x[0] - 0.03 * reach, x[-1] + room * reach]))


def plot_cross_validation(
    ax: Axes | None, tidy: pd.DataFrame, chosen: dict[str, float], measure: str
) -> Axes:
    """`chosen` names the two lambdas to mark."""
    table, ax = tidy.head(_positive(tidy["lambda"].to_numpy())), axes(ax)
    x, bars = np.log(table["lambda"].to_numpy()), {"ecolor": "#BBBBBB", "elinewidth": 0.8}
    mean, se = table["estimate"], table["std_error"]
    ax.errorbar(x, mean, se, fmt="o", color=COLOURS[1], markersize=3, capsize=1.5, **bars)  # type: ignore[arg-type]
    for (name, lam), style in zip(chosen.items(), ("--", ":"), strict=True):
        if lam > 0:
            line = guide(linestyle=style, color="#333333", linewidth=1, label=f"{name} = {lam:.3g}")
            ax.axvline(np.log(lam), **line)
    ax.legend(frameon=True, edgecolor="none", fontsize=9)
    ax.set(xlabel="log(lambda)", ylabel=measure.capitalize())
    _count_on_top(ax, x, table["n_nonzero"].to_numpy())
    return ax
