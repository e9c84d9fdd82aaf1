"""What all plots share. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Floats
from .report import told_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which survives colour blindness, without its yellow.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#8C6D31"]
GREY = "#777777"


def pyplot() -> Any:
    try:
        import matplotlib.pyplot
    except ImportError:
        raise ImportError(
            'Plots need matplotlib, which is the extra "plot": pip install matplotlib'
        ) from None
    return matplotlib.pyplot


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    if ax is None:
        ax = pyplot().subplots(figsize=(width, height), layout="constrained")[1]
    assert ax is not None
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def guide(**changes: Any) -> dict[str, Any]:
    """The style of a reference line."""
    return {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1, **changes}


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def literals(values: Iterable[object], width: int = 40) -> list[str]:
    """Users' labels, kept apart, and kept from being read as mathematics or TeX."""
    return [text.replace("$", r"\$") for text in told_apart(values, width)]


def literal(value: object, width: int = 40) -> str:
    return literals([value], width)[0]


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object], **options: Any) -> None:
    # Labels are set afterwards because matplotlib hides one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, **options)
    for text, label in zip(box.get_texts(), literals(labels), strict=True):
        text.set_text(label)


def spread(positions: Floats, gap: float, low: float, high: float) -> Floats:
    """Positions near the given ones, in the same order and at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    order, offsets = np.argsort(positions), gap * np.arange(len(positions))
    packed = np.clip(isotonic_regression(positions[order] - offsets).x, low, high - offsets[-1])
    out = np.empty(len(positions))
    out[order] = packed + offsets
    return out
