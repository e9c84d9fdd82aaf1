"""The printouts of a Cox fit, laid out as in R."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._errors import listing, shorten
from .._types import Floats
from .report import MOST_ROWS, Grid, Report, call_line, fixed, numbers, p_value, rows_line, stars

if TYPE_CHECKING:
    from .._models.cox_fit import CoxFit
    from .._models.summary import Summary

_TEST_TITLES = {
    "likelihood_ratio": "Likelihood ratio test",
    "wald": "Wald test",
    "score": "Score (logrank) test",
    "robust_score": "Robust score test",
}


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


def _test_line(title: str, statistic: float, df: float, p: float) -> str:
    return f"{title:<21}= {statistic:.2f}  on {df:.0f} df,   p={p_value(p)}"


def _notes(fit: CoxFit) -> Report:
    notes = []
    if fit.aliased:
        notes.append(f"Aliased with earlier columns, so not estimated: {listing(fit.aliased)}.")
    if fit.diverging:
        notes.append(f"May be infinite, so the Wald test does not apply: {listing(fit.diverging)}.")
    design = fit._design
    trends = {label for label, coding in design.codings.items() if coding.scheme == "polynomial"}
    if ordered := sorted({label for term, _ in design.coded for label in term if label in trends}):
        notes.append(
            f"Ordered, so .L, .Q and so on are trends over the levels: {listing(ordered)}.\n"
            f"To compare levels, write factor({shorten(ordered[0])}, ordered = FALSE)."
        )
    if not fit.converged:
        notes.append("The fit did not converge.")
    if fit._selection is not None:
        notes.append(
            "The terms were chosen from these data; the p-values and intervals ignore that "
            "selection."
        )
    return ["\n".join(notes)] if notes else []


def _rows(fit: CoxFit) -> str:
    return rows_line(fit.n, fit.n_events, fit._data.sample.n_incomplete)


def fit_report(fit: CoxFit) -> Report:
    call = call_line("coxph", fit.formula)
    if not fit.terms:
        return [call, f"Null model\n  log likelihood= {fit.loglik:.4f}\n  {_rows(fit)}"]
    test = _test_line(_TEST_TITLES["likelihood_ratio"], *fit._likelihood_ratio_test())
    return [
        call,
        coefficient_grid(fit._design.names, fit._coefficients()),
        f"{test}\n{_rows(fit)}",
        *_notes(fit),
    ]


def summary_report(summary: Summary) -> Report:
    fit = summary._fit
    if not fit.terms:
        return fit_report(fit)
    concordance, coefficients = summary.concordance, fit._coefficients()
    lines = [
        f"Concordance= {fixed([concordance.estimate], 3)[0]}  (se = "
        f"{fixed([concordance.se], 3)[0]})"
    ]
    lines += [_test_line(_TEST_TITLES[name], *row) for name, row in fit._tests().items()]
    if fit.robust:
        lines.append(
            "Only the Wald and robust score tests allow for clusters and sampling weights."
        )
    legend = ["Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"]
    return [
        call_line("coxph", fit.formula),
        "  " + _rows(fit),
        coefficient_grid(fit._design.names, coefficients, "Pr(>|z|)", with_stars=True),
        *(legend if np.any(coefficients["p"] < 0.1) else []),
        coefficient_grid(fit._design.names, summary._hazard_ratios()),
        "\n".join(lines),
        *_notes(fit),
    ]
