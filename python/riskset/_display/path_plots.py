"""The coefficient paths and the cross-validation curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._errors import DataError
from .._types import Array, Floats
from .canvas import COLOURS, GREY, axes, colour, guide, literal, spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._penalized.cross_validation import CoxCV
    from .._penalized.path import CoxPath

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
    path: CoxPath, xvar: str, label: bool | int, mark: float | None, ax: Axes | None
) -> Axes:
    count = _positive(path.lambdas.to_numpy()) if xvar == "lambda" else len(path)
    table, lambdas = path.coefs.iloc[:, :count], path.lambdas.to_numpy()[:count]
    ax, coefs = axes(ax, 7.2, 4.8), table.to_numpy()
    scales = {"norm": np.abs(coefs).sum(axis=0), "dev": path.dev_ratio.to_numpy()}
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
    _count_on_top(ax, x, path.n_nonzero.to_numpy())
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
        _name_paths(
            ax, x, coefs[by_height, -1], [literal(name, 24) for name in table.index[by_height]]
        )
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


def plot_cross_validation(cv: CoxCV, ax: Axes | None) -> Axes:
    count = _positive(cv.lambdas.to_numpy())
    ax, x = axes(ax), np.log(cv.lambdas.to_numpy()[:count])
    mean, se = cv.mean.to_numpy()[:count], cv.se.to_numpy()[:count]
    ax.errorbar(
        x,
        mean,
        se,
        fmt="o",
        color=COLOURS[1],
        markersize=3,
        ecolor="#BBBBBB",
        elinewidth=0.8,
        capsize=1.5,
    )
    for lam, name, style in (
        (cv.lambda_min, "lambda_min", "--"),
        (cv.lambda_1se, "lambda_1se", ":"),
    ):
        if lam > 0:
            ax.axvline(
                np.log(lam),
                **guide(linestyle=style, color="#333333", linewidth=1),
                label=f"{name} = {lam:.3g}",
            )
    ax.legend(frameon=True, edgecolor="none", fontsize=9)
    ax.set(
        xlabel="log(lambda)",
        ylabel="Concordance" if cv.measure == "C" else "Partial likelihood deviance",
    )
    _count_on_top(ax, x, cv.path.n_nonzero.to_numpy())
    return ax
