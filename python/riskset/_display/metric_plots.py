"""ROC, AUC and Brier curves, and the pictures of a selection."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .canvas import COLOURS, GREY, axes, colour, guide, legend, literal, literals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 30


def _add_curve(ax: Axes, x: pd.Series, y: pd.Series, label: str | None, **placement: str) -> str:
    """Draw one of several overlaid curves, in the next colour, which is returned."""
    earlier = [line for line in ax.get_lines() if line.get_gid() in ("score", "named score")]
    shade = colour(len(earlier))
    ax.plot(
        x,
        y,
        color=shade,
        gid="named score" if label else "score",
        label=label,
        marker="o" if len(x) == 1 else None,
    )
    named = [line for line in ax.get_lines() if line.get_gid() == "named score"]
    if named:
        legend(ax, named, [line.get_label() for line in named], **placement)
    return shade


def plot_roc(ax: Axes | None, curve: pd.DataFrame, label: str) -> Axes:
    ax = axes(ax, 4.8, 4.8)
    area = np.trapezoid(curve["tpr"], curve["fpr"])
    ax.plot([0, 1], [0, 1], **guide())
    _add_curve(ax, curve["fpr"], curve["tpr"], f"{label}: AUC {area:.3f}", loc="lower right")
    ax.set(
        xlabel="1 - specificity",
        ylabel="Sensitivity",
        xlim=(-0.01, 1.01),
        ylim=(-0.01, 1.01),
        aspect="equal",
    )
    return ax


def plot_auc(ax: Axes | None, tidy: pd.DataFrame, level: float, label: str | None) -> Axes:
    table, ax = tidy.sort_values("time"), axes(ax)
    shade = _add_curve(ax, table["time"], table["estimate"], label)
    ax.fill_between(
        table["time"], table["conf_low"], table["conf_high"], color=shade, alpha=0.15, linewidth=0
    )
    ax.axhline(0.5, **guide())
    ax.set(
        xlabel="Time",
        ylabel=f"AUC with its {100 * level:g}% band",
        ylim=(min(0.45, ax.get_ylim()[0]), 1),
    )
    return ax


def plot_brier(ax: Axes | None, tidy: pd.DataFrame, own: float, null: float, span: str) -> Axes:
    table, ax = tidy.sort_values("time"), axes(ax)
    marker = "o" if len(table) < 10 else None
    for column, style, shade, label in (
        ("null_score", "--", GREY, f"Kaplan-Meier: {null:.3f}"),
        ("score", "-", COLOURS[0], f"Model: {own:.3f}"),
    ):
        ax.plot(table["time"], table[column], style, color=shade, marker=marker, label=label)
    ax.legend(frameon=False, title=span, loc="lower right")
    ax.set(xlabel="Time", ylabel="Brier score", ylim=(0, None))
    return ax


def plot_subsets(ax: Axes | None, table: pd.DataFrame, k: float) -> Axes:
    ax = axes(ax)
    leaders = table.drop_duplicates("size").sort_values("size")
    ax.plot(table["size"], table["aic"], "o", color="#BBBBBB", markersize=4)
    ax.plot(leaders["size"], leaders["aic"], "o-", color=COLOURS[0], markersize=5)
    ax.plot(table["size"][0], table["aic"][0], "o", color=COLOURS[1], markersize=8)
    ax.set(
        xlabel="Number of terms",
        ylabel="AIC" if k == 2 else f"Criterion with k = {k:.3g}",
        xticks=leaders["size"],
    )
    ax.set_title(
        f"Best: {literal(table['terms'][0], 70)}", fontsize=10, color=COLOURS[1], loc="left"
    )
    return ax


def plot_inclusion(ax: Axes | None, inclusion: pd.Series, chosen: list[str], title: str) -> Axes:
    top = inclusion.sort_values(ascending=False, kind="stable").head(_MOST_BARS)
    ax = axes(ax, 6.4, 1.7 + 0.25 * len(top))
    bars = ax.barh(
        range(len(top)),
        100 * top,
        0.7,
        color=[COLOURS[0] if term in chosen else "#BBBBBB" for term in top.index],
    )
    ax.bar_label(bars, fmt="%.0f", padding=3, fontsize=8)
    ax.set_yticks(range(len(top)), literals(top.index))
    ax.set(
        xlabel="Chosen in % of resamples (blue: in the model)",
        xlim=(0, 106),
        ylim=(len(top) - 0.4, -0.6),
    )
    ax.set_title(title, fontsize=10, loc="left")
    return ax


def plot_effects(ax: Axes | None, table: pd.DataFrame, fdr: float, label: int) -> Axes:
    table, ax = table[table["p"].notna()].sort_values("p"), axes(ax)
    # An infinite estimate is drawn just beyond the finite ones.
    reach = 1.1 * np.abs(table["coef"][table["status"] == "ok"].to_numpy()).max(initial=1e-3)
    table = table.assign(coef=table["coef"].clip(-reach, reach))
    height, is_found = -np.log10(table["p"].clip(1e-300)), table["q"] <= fdr
    for rows, shade in ((~is_found, "#BBBBBB"), (is_found, COLOURS[1])):
        ax.plot(
            table["coef"][rows],
            height[rows],
            ".",
            color=shade,
            markersize=4,
            rasterized=len(table) > 2000,
        )
    ax.set(xlabel="Log hazard ratio", ylabel="-log10(p)", ylim=(0, None))
    ax.set_title(
        f"{is_found.sum():,} of {len(table):,} features at a false discovery rate of {fdr:g}",
        fontsize=10,
        loc="left",
    )
    placed: list[tuple[float, float]] = []
    for name, x, y in zip(literals(table.index[:label], 20), table["coef"], height, strict=False):
        u, v = ax.transLimits.transform((x, y))
        if all(abs(u - a) > 0.15 or abs(v - b) > 0.035 for a, b in placed):
            placed.append((u, v))
            ax.annotate(
                name,
                (x, y),
                (4, 0),
                textcoords="offset points",
                va="center",
                fontsize=8,
            )
    return ax
