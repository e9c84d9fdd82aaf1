"""The rows of a forest plot."""

from __future__ import annotations

from .._display.fit_plots import ForestRow
from .._formula.design import Design
from .._model.estimate import Estimate


def forest_rows(design: Design, estimate: Estimate, level: float) -> list[ForestRow]:
    table, rows = estimate.wald_table(True, level), []

    def result(j: int) -> list[float] | str:
        if estimate.aliased[j] or estimate.diverging[j]:
            return "aliased" if estimate.aliased[j] else "may be infinite"
        return [table[name][j] for name in ("estimate", "conf_low", "conf_high", "p_value")]

    for (term, _), label, span in zip(design.coded, design.labels, design.spans, strict=True):
        coding = design.codings.get(term[0]) if len(term) == 1 else None
        if coding is None and len(span) == 1:
            rows.append(ForestRow(design.names[span[0]], False, result(span[0])))
            continue
        names = [design.names[j] for j in span] if coding is None else coding.suffixes(False)
        results = dict(zip(names, map(result, span), strict=True))
        if coding is not None and coding.scheme == "treatment":
            results = {coding.levels[0]: "reference", **results}
            results = {k: v if k in coding.seen else "no rows" for k, v in results.items()}
        rows += [ForestRow(label, False), *(ForestRow(k, True, v) for k, v in results.items())]
    return rows
