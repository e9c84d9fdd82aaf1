"""Models as versioned JSON. `docs/saving.md` describes the format."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from dataclasses import asdict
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
from .training import Centre, StoredSummary

FORMAT = "riskset-model"
VERSION = 2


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
    formula, learnt = design.formula, design.learnt
    return {
        "response": None if formula.response is None else deparse(formula.response),
        "terms": formula.terms,
        "coded": design.coded,
        "codings": {label: asdict(coding) for label, coding in design.codings.items()},
        "states": learnt.states,
        "columns": learnt.columns,
        "trims_labels": learnt.trims_labels,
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
    learnt = Learnt(
        dict(saved["states"]), dict(saved["columns"]), True, bool(saved["trims_labels"])
    )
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
        {frozenset(term): _texts(columns) for term, columns in saved["x_terms"]},
    )


def _record(estimate: Estimate, design: Design, training: StoredSummary) -> dict[str, Any]:
    baseline, centre, strata = training.baseline, training.centre, None
    if training.strata_levels is not None:
        strata = {
            "levels": list(training.strata_levels),
            "small": training.small_strata.tolist(),
            "predictors": _listed(training.strata_predictors),
            "means": _listed(training.strata_means),
        }
    return {
        "design": _write_design(design),
        "coef": _listed(estimate.coef),
        "aliased": estimate.aliased.tolist(),
        "covariance": _listed(estimate.covariance),
        "centre": {name: _listed(np.array(value)) for name, value in asdict(centre).items()},
        "strata": strata,
        "baseline": {
            "ends": baseline.ends.tolist(),
            "level": _listed(np.array(baseline.level)),
            "time": _listed(baseline.time),
            "last_time": _listed(baseline.last_time),
            "log_hazard": _listed(baseline.log_hazard),
            "log_step": None if baseline.variance is None else _listed(baseline.log_step),
            "variance": _listed(baseline.variance),
            "means": _listed(training.hazard_means),
        },
    }


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """It kept white space in labels, and had no end of follow-up."""
    n_strata, strata = len(record["baseline"]["ends"]), record["strata"]
    return record | {
        "design": record["design"] | {"x_terms": [], "trims_labels": False},
        "strata": strata and strata | {"small": [strata["any_small"]] * n_strata},
        "baseline": record["baseline"] | {"last_time": ["inf"] * n_strata},
    }


def _read_baseline(saved: dict[str, Any], n_strata: int) -> Baseline:
    n_times, level = len(saved["time"]), float(saved["level"])
    ends, last_time = (
        _array(saved["ends"], n_strata).astype(np.intp),
        _array(saved["last_time"], n_strata),
    )
    if ends[-1] != n_times or (np.diff(ends, prepend=0) < 0).any():
        raise ValueError("the strata do not fit the baseline")
    time, log_hazard = _array(saved["time"], n_times), _array(saved["log_hazard"], n_times)
    if saved["variance"] is None:
        return Baseline.of_cumulative(ends, time, last_time, log_hazard, level)
    log_step, variance = _array(saved["log_step"], n_times), _array(saved["variance"], n_times)
    return Baseline(ends, time, last_time, log_hazard, log_step, level, variance)


def _parts(record: dict[str, Any]) -> tuple[Estimate, Design, StoredSummary]:
    def optional(values: Any, *shape: int) -> Floats | None:
        return None if values is None else _array(values, *shape)

    design = _read_design(record["design"])
    design.check_size(0)
    p, centre, strata = len(design.names), record["centre"], record["strata"] or {}
    levels = _texts(strata["levels"]) if strata else None
    if levels and len(set(levels)) < len(levels):
        raise ValueError("a stratum is repeated")
    n_strata = 1 if levels is None else len(levels)
    baseline, covariance = (
        _read_baseline(record["baseline"], n_strata),
        optional(record["covariance"], p, p),
    )
    coef, aliased = _array(record["coef"], p), _array(record["aliased"], p) == 1
    training = StoredSummary(
        Centre(
            _array(centre["means"], p), float(centre["offset"]), float(centre["unweighted_offset"])
        ),
        baseline,
        optional(record["baseline"]["means"], len(baseline.time), p),
        levels,
        optional(strata.get("means"), n_strata, p),
        _array(strata["predictors"], n_strata) if strata and covariance is not None else None,
        _array(strata.get("small", 0), n_strata) == 1,
    )
    return Estimate(coef, aliased, np.zeros(p, bool), covariance), design, training


def _canonical(record: Any) -> str:
    return json.dumps(record, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def write_model(
    path: str | os.PathLike[str], estimate: Estimate, design: Design, training: StoredSummary
) -> None:
    body = _canonical(_record(estimate, design, training))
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
        if version not in (1, VERSION) or saved["sha256"] != _checksum(_canonical(saved["model"])):
            raise ValueError("its version or checksum is wrong")
        try:
            return _parts(_from_format_1(saved["model"]) if version == 1 else saved["model"])
        except (DataError, FormulaError) as error:
            raise ValueError(error) from None
