"""Models as versioned JSON. `docs/saving.md` describes the format."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import DataError, FormulaError, blaming
from .._formula.design import Coding, Design
from .._formula.evaluate import Learnt
from .._formula.parser import parse_expression
from .._formula.syntax import deparse
from .._formula.terms import Formula
from .._types import Floats
from .baseline import Baseline
from .estimate import Estimate
from .training import Centre, StoredSummary, TrainingSummary

FORMAT = "riskset-model"
VERSION = 1
_STEPS = ("time", "log_hazard", "log_step", "variance")


def _array(values: Any, *shape: int) -> Floats:
    return np.array(values, float).reshape(shape)


def _texts(values: Any) -> list[str]:
    return list(map(str, values))


def _listed(values: Floats | None) -> Any:
    """JSON has no infinity, so that is written as text."""
    if values is None or np.isfinite(values).all():
        return None if values is None else values.tolist()
    return np.where(np.isfinite(values), values.astype(object), values.astype(str)).tolist()


def _write_design(design: Design) -> dict[str, Any]:
    formula = design.formula
    # A cluster or a subset can name every patient, and no prediction reads it.
    predictors = [formula.variables[label] for term, _ in design.coded for label in term]
    read = [formula.response, *design.strata, *design.offsets, *predictors]
    learnt = design.learnt.needed_by(filter(None, read))
    return {
        "response": None if formula.response is None else deparse(formula.response),
        "terms": formula.terms,
        "coded": design.coded,
        "codings": {
            label: asdict(coding)
            for label, coding in design.codings.items()
            if any(label in term for term, _ in design.coded)
        },
        "states": learnt.states,
        "columns": learnt.columns,
        "strata": [node and deparse(node) for node in design.strata],
        "offsets": [node and deparse(node) for node in design.offsets],
        "x_names": design.x_names,
        "x_terms": [[sorted(term), columns] for term, columns in design.x_terms.items()],
    }


def _read_design(saved: dict[str, Any]) -> Design:
    def nodes(texts: list[str | None]) -> list[Any]:
        return [None if text is None else parse_expression(text) for text in texts]

    terms = tuple(tuple(term) for term in saved["terms"])
    coded = [(tuple(term), tuple(_texts(full))) for term, full in saved["coded"]]
    labels = {label: None for term in [*terms, *(term for term, _ in coded)] for label in term}
    formula = Formula(
        nodes([saved["response"]])[0], {label: parse_expression(label) for label in labels}, terms
    )
    codings = {
        label: Coding(_texts(coding["levels"]), coding["scheme"], _texts(coding["seen"]))
        for label, coding in saved["codings"].items()
    }
    if not all(terms) or not all(
        isinstance(column["kind"], str) for column in saved["columns"].values()
    ):
        raise ValueError("a term or a column is not described")
    learnt = Learnt(dict(saved["states"]), dict(saved["columns"]), is_loaded=True)
    if formula.response and repr(learnt.states.get(deparse(formula.response), 1)) not in ("1", "2"):
        raise ValueError("the status of an event is neither 1 nor 2")
    return Design(
        formula,
        codings,
        learnt,
        coded,
        nodes(saved["strata"]),
        nodes(saved["offsets"]),
        None if saved["x_names"] is None else _texts(saved["x_names"]),
        {frozenset(term): _texts(columns) for term, columns in saved.get("x_terms", ())},
    )


def _without_identifiers(estimate: Estimate, design: Design, n: int) -> tuple[Design, list[int]]:
    """The design and its columns, less the unselected terms of a factor that names rows."""
    naming = {label for label, coding in design.codings.items() if 2 * len(coding.seen) > n}
    kept = {
        coded: span
        for coded, span in zip(design.coded, design.spans, strict=True)
        if estimate.covariance is not None
        or naming.isdisjoint(coded[0])
        or estimate.coef[span].any()
    }
    return replace(design, given=list(kept)), [j for span in kept.values() for j in span]


def _record(
    estimate: Estimate, design: Design, training: TrainingSummary, bands: bool
) -> dict[str, Any]:
    baseline, centre, strata = training.baseline, training.centre, None
    if training.strata_levels is not None:
        strata = {
            "levels": list(training.strata_levels),
            "any_small": training.has_small_strata,
            "predictors": _listed(training.strata_predictors),
            "means": _listed(
                training.strata_means if bands or not training.has_small_strata else None
            ),
        }
    n = training.observations.n if training.observations else 2**62
    design, kept = _without_identifiers(estimate, design, n)
    return {
        "design": _write_design(design),
        "coef": _listed(estimate.coef[kept]),
        "aliased": estimate.aliased[kept].tolist(),
        "covariance": _listed(estimate.covariance),
        "centre": {**asdict(centre), "means": _listed(centre.means[kept])},
        "strata": strata,
        "baseline": {
            "ends": baseline.ends.tolist(),
            "level": baseline.level,
            **{name: _listed(getattr(baseline, name)) for name in _STEPS},
            "means": _listed(training.hazard_means) if bands else None,
        },
    }


def _parts(record: dict[str, Any]) -> tuple[Estimate, Design, StoredSummary]:
    def optional(values: Any, *shape: int) -> Floats | None:
        return None if values is None else _array(values, *shape)

    design = _read_design(record["design"])
    design.check_size(0)
    p, saved, centre = len(design.names), record["baseline"], record["centre"]
    strata = record["strata"] or {}
    levels = _texts(strata["levels"]) if strata else None
    n_strata, n_times = 1 if levels is None else len(set(levels)), len(saved["time"])
    ends = _array(saved["ends"], len(levels or [0])).astype(np.intp)
    if len(ends) != n_strata or ends[-1] != n_times or (np.diff(ends, prepend=0) < 0).any():
        raise ValueError("the strata do not fit the baseline")
    estimate = Estimate(
        _array(record["coef"], p),
        _array(record["aliased"], p) == 1,
        np.zeros(p, bool),
        optional(record["covariance"], p, p),
    )
    has_centres = bool(strata) and estimate.covariance is not None
    steps = {name: _array(saved[name], n_times) for name in _STEPS}
    offsets = float(centre["offset"]), float(centre["unweighted_offset"])
    return (
        estimate,
        design,
        StoredSummary(
            Centre(_array(centre["means"], p), *offsets),
            Baseline(ends=ends, level=float(saved["level"]), **steps),
            optional(saved["means"], n_times, p),
            levels,
            optional(strata.get("means"), n_strata, p),
            _array(strata["predictors"], n_strata) if has_centres else None,
            bool(strata.get("any_small", True)),
        ),
    )


def _canonical(record: Any) -> str:
    return json.dumps(record, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def write_model(
    path: str | os.PathLike[str],
    estimate: Estimate,
    design: Design,
    training: TrainingSummary,
    bands: bool,
) -> None:
    body = _canonical(_record(estimate, design, training, bands))
    text = (
        f'{{"format":"{FORMAT}","version":{VERSION},"sha256":"{_checksum(body)}","model":{body}}}\n'
    )
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_model(path: str | os.PathLike[str]) -> tuple[Estimate, Design, StoredSummary]:
    name, content = repr(os.fspath(path)), Path(path).read_bytes()
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{name} is damaged or is not a saved model: it is not valid JSON ({error})."
        ) from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DataError(f"{name} is not a model saved by riskset.")
    version = saved.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{name} has format version {version}, newer than the {VERSION} that this riskset "
            "reads. Upgrade riskset."
        )
    with blaming(name):
        if version != VERSION or saved["sha256"] != _checksum(_canonical(saved["model"])):
            raise ValueError("its version or checksum is wrong")
        try:
            return _parts(saved["model"])
        except (DataError, FormulaError) as error:
            raise ValueError(error) from None
