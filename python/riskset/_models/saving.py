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

from .._cached import cached_property
from .._display.fits import coefficient_grid
from .._display.report import Report, call_line
from .._errors import DataError, FormulaError, blaming
from .._formula.design import Coding, Design
from .._formula.evaluate import Memory
from .._formula.parser import parse_expression
from .._formula.syntax import deparse
from .._formula.terms import Formula
from .._types import Floats, PerRow, Tabular
from .baseline import Baseline
from .fitted import FittedModel
from .model import Centre, Model
from .rows import Rows

FORMAT = "riskset-model"
VERSION = 1
#: The mean of a smaller stratum comes too close to being a row.
_SMALLEST_STRATUM = 5


class SavedModel(Model):
    """A model from `load`. It has `coef`, `predict`, `survfit`, `basehaz` and `save`."""

    _record: dict[str, Any]
    _saved_means: Floats | None = None

    def __init__(self, record: dict[str, Any]) -> None:
        design = _read_design(record["design"])
        design.check_size(0)
        p, strata, saved = len(design.names), record["strata"], record["baseline"]
        n_strata, n_times = 1 if strata is None else len(strata["levels"]), len(saved["time"])
        ends = _array(saved["ends"], n_strata).astype(np.intp)
        if ends[-1] != n_times or (np.diff(ends, prepend=0) < 0).any():
            raise ValueError("the strata do not fit the baseline")
        steps = {
            name: _array(saved[name], n_times)
            for name in ("time", "log_hazard", "log_step", "variance")
        }
        centre = record["centre"]
        vars(self).update(
            _record=record,
            _design=design,
            _beta=_array(record["coef"], p),
            _is_aliased=_array(record["aliased"], p) == 1,
            _is_penalised=record["covariance"] is None,
            _centre=Centre(
                _array(centre["means"], p),
                float(centre["offset"]),
                float(centre["unweighted_offset"]),
            ),
            _baseline=Baseline(ends=ends, level=float(saved["level"]), **steps),
            _hazard_means=None if saved["means"] is None else _array(saved["means"], n_times, p),
            _life_table=None,
            _strata_levels=None if strata is None else [str(level) for level in strata["levels"]],
        )
        if strata is not None and len(set(map(str, strata["levels"]))) < n_strata:
            raise ValueError("a stratum is repeated")
        if not self._is_penalised or self._hazard_means is not None:
            vars(self)["_covariance"] = _array(record["covariance"], p, p)
        if strata is not None and not self._is_penalised:
            vars(self)["_strata_predictors"] = _array(strata["predictors"], n_strata)
            if strata["means"] is not None:
                vars(self)["_saved_means"] = _array(strata["means"], n_strata, p)

    @cached_property
    def _strata_means(self) -> Floats:
        if self._saved_means is None:
            raise DataError(
                'The means of small strata were not saved. Use reference="sample", or save with '
                "bands=True."
            )
        return self._saved_means

    def _rows(self, newdata: Tabular, **per_row: PerRow) -> Rows:
        # Codings and the kinds of columns are first used here.
        with blaming("The saved model"):
            return super()._rows(newdata, **per_row)

    def _report(self) -> Report:
        coef = self.coef[self._beta != 0] if self._is_penalised else self.coef
        call = call_line("coxnet" if self._is_penalised else "coxph", self.formula)
        return [
            f"A loaded model.\n{call}",
            coefficient_grid(list(coef.index), {"coef": coef.to_numpy()}),
        ]


def _array(values: Any, *shape: int) -> Floats:
    return np.array(values, float).reshape(shape)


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
    memory = design.memory.needed_by(filter(None, read))
    return {
        "response": None if formula.response is None else deparse(formula.response),
        "terms": formula.terms,
        "coded": design.coded,
        "codings": {
            label: asdict(coding)
            for label, coding in design.codings.items()
            if any(label in term for term, _ in design.coded)
        },
        "states": memory.states,
        "columns": memory.columns,
        "strata": [node and deparse(node) for node in design.strata],
        "offsets": [node and deparse(node) for node in design.offsets],
        "x_names": design.x_names,
    }


def _read_design(saved: dict[str, Any]) -> Design:
    def nodes(texts: list[str | None]) -> list[Any]:
        return [None if text is None else parse_expression(text) for text in texts]

    terms = tuple(tuple(term) for term in saved["terms"])
    coded = [(tuple(term), tuple(full)) for term, full in saved["coded"]]
    labels = {label: None for term in [*terms, *(term for term, _ in coded)] for label in term}
    formula = Formula(
        nodes([saved["response"]])[0], {label: parse_expression(label) for label in labels}, terms
    )
    codings = {label: Coding(**coding) for label, coding in saved["codings"].items()}
    if not all(terms) or not all(
        isinstance(column["kind"], str) for column in saved["columns"].values()
    ):
        raise ValueError("a term or a column is not described")
    memory = Memory(dict(saved["states"]), dict(saved["columns"]), is_loaded=True)
    if formula.response and repr(memory.states.get(deparse(formula.response), 1)) not in ("1", "2"):
        raise ValueError("the status of an event is neither 1 nor 2")
    return Design(
        formula,
        codings,
        memory,
        coded,
        nodes(saved["strata"]),
        nodes(saved["offsets"]),
        saved["x_names"],
    )


def _without_identifiers(model: FittedModel) -> tuple[Design, list[int]]:
    """The design and its columns, less the unselected terms of a factor that names rows."""
    design, kept = model._design, []
    naming = {label for label, coding in design.codings.items() if 2 * len(coding.seen) > model.n}
    for coded, span in zip(design.coded, design.spans, strict=True):
        if not model._is_penalised or naming.isdisjoint(coded[0]) or model._beta[span].any():
            kept.append((coded, span))
    return replace(design, given=[coded for coded, _ in kept]), [
        j for _, span in kept for j in span
    ]


def _record_of(model: FittedModel, bands: bool) -> dict[str, Any]:
    baseline, centre, strata = model._baseline, model._centre, model._data.sample.strata
    saved_strata: dict[str, Any] | None = None
    if strata is not None:
        saved_strata = {
            "levels": list(strata.levels),
            "any_small": bool(np.bincount(strata.codes).min() < _SMALLEST_STRATUM),
            "predictors": None if model._is_penalised else _listed(model._strata_predictors),
            "means": None if model._is_penalised else _listed(model._strata_means),
        }
    design, kept = _without_identifiers(model)
    return {
        "design": _write_design(design),
        "coef": _listed(model._beta[kept]),
        "aliased": np.broadcast_to(model._is_aliased, model._beta.shape)[kept].tolist(),
        "covariance": None if model._is_penalised else _listed(model._covariance),
        "centre": {**asdict(centre), "means": _listed(centre.means[kept])},
        "strata": saved_strata,
        "baseline": {
            "ends": baseline.ends.tolist(),
            "level": baseline.level,
            **{
                name: _listed(getattr(baseline, name))
                for name in ("time", "log_hazard", "log_step", "variance")
            },
            "means": _listed(model._hazard_means) if bands else None,
        },
    }


def _without_rows(record: dict[str, Any]) -> dict[str, Any]:
    """Leave out the means from which training rows could be worked out."""
    strata = record["strata"]
    if strata is not None and strata.get("any_small", True):
        strata = {**strata, "means": None}
    return {**record, "strata": strata, "baseline": {**record["baseline"], "means": None}}


def _canonical(record: Any) -> str:
    return json.dumps(record, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def save(model: Model, path: str | os.PathLike[str], bands: bool) -> None:
    record = _record_of(model, bands) if isinstance(model, FittedModel) else vars(model)["_record"]
    body = _canonical(record if bands else _without_rows(record))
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


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder) / "model.json")
    ...     model = rs.load(pathlib.Path(folder) / "model.json")
    >>> model.coef.equals(fit.coef)
    True
    """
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
            return SavedModel(saved["model"])
        except (DataError, FormulaError) as error:
            raise ValueError(error) from None
