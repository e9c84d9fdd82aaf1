"""The left side of a formula."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress

import numpy as np

from .._errors import DataError, FormulaError, listing, shorten
from .._formula.evaluate import Evaluator, Learnt
from .._formula.syntax import Call, Chain, Literal, Name, Node, deparse, names_in
from .._formula.terms import Formula
from .._tables.values import as_number, as_typed
from .surv import Surv, decode, status_codes


def read_response(evaluator: Evaluator, node: Node | None) -> Surv:
    """Evaluate `Surv(...)` on all rows, without checking the times."""
    key, time_nodes, status_node = _response_parts(evaluator, node)
    columns = as_typed(*map(evaluator.per_row, time_nodes))
    times = [
        as_number(
            column, "" if type(column) is np.ndarray else f"The time {shorten(deparse(time))}"
        )
        for column, time in zip(columns, time_nodes, strict=True)
    ]
    if status_node is None:
        return decode(times, np.ones(len(times[0])), "")[0]
    label, states = shorten(deparse(status_node)), evaluator.learnt.states
    status = status_codes(evaluator.per_row(status_node), label)
    if evaluator.is_training and key not in states:
        _check_code_is_found(evaluator, status_node)
    # Rows that happen to be all 1 are read by the coding that the other rows showed.
    y, states[key] = decode(times, status, label, states.get(key))
    return y


def _check_code_is_found(evaluator: Evaluator, status: Node) -> None:
    """`status == 2` on a column of 0 and 1 has no events, and `status != 2` has nothing else."""
    match status:
        case Chain(Name(name), [("==" | "!=", Literal(float(code)))]):
            values = evaluator.column(name)
            if type(values) is np.ndarray and not (np.round(values, 9) == round(code, 9)).any():
                found = np.unique(values[~np.isnan(values)])
                if len(found) > 1:
                    raise DataError(
                        f"{code:g} matches no value of {shorten(name)}, which holds "
                        f"{listing([f'{value:g}' for value in found[:20]])}."
                    )


def _response_parts(evaluator: Evaluator, node: Node | None) -> tuple[str, list[Node], Node | None]:
    """The text of the call, its times and its status."""
    if not isinstance(node, Call) or node.function != "Surv":
        found = f", not {shorten(deparse(node))}" if node else ""
        raise FormulaError(f"A formula needs Surv(time, event) on the left of the ~{found}.")
    args = evaluator.arguments(node, ["time", "time2", "event", "type"])
    if "type" in args.nodes and args.text("type", "right") not in ("right", "counting"):
        raise args.error("only right-censored and start-stop (counting) data are supported")
    if "time" not in args.nodes:
        raise args.error("the time is missing")
    nodes = [args.nodes[name] for name in ("time", "time2", "event") if name in args.nodes]
    return deparse(node), nodes[:-1] or nodes, nodes[-1] if len(nodes) > 1 else None


def learn_status_code(evaluator: Evaluator, formula: Formula) -> Learnt:
    """Whether an event is 2, which only the whole column shows, for fits to its parts."""
    learnt, status = Learnt(), None
    # What cannot be read is left for each fit to report.
    with suppress(DataError, FormulaError):
        key, _, status = _response_parts(evaluator, formula.response)
        if status is not None:
            learnt.states[key] = 1 + int((status_codes(evaluator.per_row(status), "") == 2).any())
    if status is not None and learnt.states:
        _check_code_is_found(evaluator, status)
    return learnt


def check_time_is_no_predictor(
    evaluator: Evaluator, response: Node, y: Surv, read: Container[str]
) -> None:
    """Given the columns that the other side reads. Only split rows may use their stop time."""
    names = list(names_in(_response_parts(evaluator, response)[1][-1]))
    if not names or not all(name in read for name in names):
        return
    if y.start is None or not np.isin(y.start, y.stop).any():
        raise FormulaError(
            f"{listing(names)} is the follow-up time, so it cannot predict itself. R writes an "
            "effect that changes with time with tt(), which riskset cannot fit; split the "
            "follow-up into start-stop rows."
        )
