"""One description of a printout, drawn as text or as HTML."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TypeAlias

import numpy as np

from .._errors import shorten
from .._types import Floats

#: Longer tables are cut here; `tidy()` has all of them.
MOST_ROWS = 40


@dataclass(frozen=True)
class Grid:
    labels: Sequence[object]
    columns: Mapping[str, Sequence[str]]
    #: How many rows were left out.
    hidden: int = 0


Report: TypeAlias = list[str | Grid]


class Printable:
    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._report())

    def _repr_html_(self) -> str:
        return "<div>" + "".join(map(_block_html, self._report())) + "</div>"


def as_text(report: Report) -> str:
    return "\n\n".join(block if isinstance(block, str) else _grid_text(block) for block in report)


def printable(value: object, width: int = 60) -> str:
    """Long text loses its middle, since labels often differ only at the end."""
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    text, half = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text), (width - 3) // 2
    return text if len(text) <= width else f"{text[:half]}...{text[-half:]}"


def told_apart(values: Iterable[object], width: int = 60) -> list[str]:
    """As `printable`, but wider if that is what it takes for different labels to differ."""
    whole = [printable(value, 1000) for value in values]
    while len(set(texts := [printable(text, width) for text in whole])) < len(set(whole)):
        width += 8
    return texts


def _grid_text(grid: Grid) -> str:
    labels = ["", *told_apart(grid.labels)]
    width = max(map(len, labels))
    lines = [label.ljust(width) for label in labels]
    for header, cells in grid.columns.items():
        width = max(map(len, [header, *cells]))
        align = str.rjust if header else str.ljust
        lines = [
            f"{line} {align(cell, width)}"
            for line, cell in zip(lines, [header, *cells], strict=True)
        ]
    return "\n".join([line.rstrip() for line in lines] + _footer(grid))


def _footer(grid: Grid) -> list[str]:
    return [f"... and {grid.hidden:,} more rows; tidy() has them all"] if grid.hidden > 0 else []


def _block_html(block: str | Grid) -> str:
    if isinstance(block, str):
        return f"<pre>{escape(block)}</pre>"
    head = "".join(f"<th>{escape(header)}</th>" for header in ["", *block.columns])
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(label)}</th>'
        + "".join(f"<td>{escape(cells[k])}</td>" for cells in block.columns.values())
        + "</tr>"
        for k, label in enumerate(told_apart(block.labels))
    )
    # The classes stop MathJax from reading a pair of dollar signs as mathematics.
    table = (
        '<table class="tex2jax_ignore '
        f'mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'
    )
    return table + "".join(map(_block_html, _footer(block)))


def numbers(values: Iterable[float], digits: int = 4) -> list[str]:
    """A column with aligned decimals, or in scientific notation if its sizes differ too much."""
    values = list(values)
    sizes = [abs(value) for value in values if math.isfinite(value) and abs(value) > 1e-300] or [
        1.0
    ]
    decimals = max(digits - 1 - math.floor(math.log10(min(sizes))), 0)
    is_fixed = max(sizes) < 1e7 and max(sizes) > 1e-4
    style = f".{min(decimals, digits + 3)}f" if is_fixed else f".{digits - 1}e"
    return [_special(value) or format(value + 0.0, style) for value in values]


def fixed(values: Iterable[float], decimals: int) -> list[str]:
    return [_special(value) or f"{value:.{decimals}f}" for value in values]


def counts(values: Iterable[float]) -> list[str]:
    return [
        _special(value) or (f"{value:.0f}" if value == round(value) else f"{value:.5g}")
        for value in values
    ]


def _special(value: float) -> str:
    return (
        ""
        if math.isfinite(value)
        else "NA"
        if math.isnan(value)
        else "Inf"
        if value > 0
        else "-Inf"
    )


def p_value(p: float) -> str:
    return _special(p) or ("<2e-16" if p < 2e-16 else f"{p:.2e}" if p < 1e-4 else f"{p:#.3g}")


def stars(p: float) -> str:
    return next(
        (
            mark
            for limit, mark in [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")]
            if p < limit
        ),
        "",
    )


def coefficient_grid(
    names: Sequence[str], table: Mapping[str, Floats], p_header: str = "p", with_stars: bool = False
) -> Grid:
    head = {name: values[:MOST_ROWS].tolist() for name, values in table.items()}
    columns = {name: numbers(head[name]) for name in head if name not in ("z", "p")}
    if "z" in head:
        columns |= {"z": fixed(head["z"], 3), p_header: [p_value(p) for p in head["p"]]}
    if with_stars:
        columns[""] = [stars(p) for p in head["p"]]
    return Grid(names[:MOST_ROWS], columns, len(names) - MOST_ROWS)


def evenly_spaced(length: int, most: int = MOST_ROWS // 3) -> list[int]:
    """Which rows of a long table to print."""
    return sorted(set(np.linspace(0, length - 1, most).round().astype(int).tolist()))


def call_line(function: str, *arguments: str) -> str:
    return f"Call: {function}({', '.join(shorten(' '.join(x.split()), 400) for x in arguments)})"


def rows_line(n: int, n_events: int, n_incomplete: int) -> str:
    line = f"n= {n}, number of events= {n_events}"
    if n_incomplete:
        noun = "observations" if n_incomplete > 1 else "observation"
        line += f"\n   ({n_incomplete} {noun} dropped for missing values)"
    return line
