"""`coxph_many`: a list of formulas, or one formula by groups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._cox.cox_fit import CoxFit, fit_frame, glance_row
from .._cox.estimation import FitOptions
from .._display.report import MOST_ROWS, Grid, Printable, Report, counts, fixed
from .._errors import (
    DataError,
    DataWarning,
    FormulaError,
    RisksetWarning,
    collecting_warnings,
    listing,
    shorten,
    warn,
)
from .._executors import CHUNKS, map_chunks, split
from .._formula.evaluate import Evaluator, Learnt
from .._formula.syntax import Name
from .._frame.call import ModelCall
from .._frame.model_frame import ModelFrame
from .._frame.observations import kind_of_weights
from .._frame.parcel import Parcel
from .._frame.response import learn_status_code
from .._frame.text_checks import check_meanings
from .._running import ProgressBar, check_cancelled
from .._tables.fingerprint import Fingerprint
from .._tables.frames import frame_table
from .._tables.table import Group, GroupedTable, Table
from .._tables.untidy import check_levels
from .._tables.values import Factor, as_factor, as_number
from .._types import Ints, PerRow, Tabular

#: Smaller fits spend most of their time in Python, where threads only get in each other's way.
_ROWS_FOR_THREADS = 2000

_Outcome = tuple[CoxFit | Exception, list[RisksetWarning]]


@dataclass(frozen=True, eq=False, repr=False)
class CoxFits(Printable, Mapping[Any, CoxFit]):
    """The result of `coxph_many`: a mapping of the fits that succeeded.

    A key is the formula (or its name), the group, or the pair of them if there are both.
    """

    _fits: dict[Any, CoxFit]
    _errors: dict[Any, Exception]
    _warnings: dict[Any, list[RisksetWarning]]
    #: The names of the columns that identify a fit, and each fit's values for them.
    _key_names: list[str]
    _key_values: dict[Any, tuple[Any, ...]]

    def __getitem__(self, key: Any) -> CoxFit:
        return self._fits[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def errors(self) -> dict[Any, Exception]:
        """The error of each fit that failed."""
        return dict(self._errors)

    @property
    def warnings(self) -> dict[Any, list[RisksetWarning]]:
        """The warnings of each fit that had any."""
        return {key: list(found) for key, found in self._warnings.items()}

    def tidy(self, exponentiate: bool = False, *, level: float = 0.95) -> pd.DataFrame:
        """Every fit's `tidy()`, stacked, after ``model`` or the `by` columns."""
        parts: list[dict[str, Any]] = [
            {"term": fit.design.names, **fit.estimate.wald_table(exponentiate, level)}
            for fit in self.values()
        ]
        columns = {
            name: np.concatenate([part[name] for part in parts])
            for name in (parts[0] if parts else ())
        }
        return self._keyed(pd.DataFrame(columns), [len(part["term"]) for part in parts])

    def glance(self) -> pd.DataFrame:
        """Every fit's `glance()`, stacked likewise."""
        return self._keyed(
            pd.DataFrame([glance_row(fit) for fit in self.values()]), [1] * len(self)
        )

    def _keyed(self, table: pd.DataFrame, sizes: list[int]) -> pd.DataFrame:
        names = [f"by_{name}" if name in table.columns else name for name in self._key_names]
        keys = pd.DataFrame([self._key_values[key] for key in self], columns=names)
        return pd.concat(
            [keys.take(np.repeat(np.arange(len(sizes)), sizes)).reset_index(drop=True), table],
            axis=1,
        )

    def _report(self) -> Report:
        keys = list(self)[: MOST_ROWS // 2]
        columns = {
            name: counts(getattr(self[key], name) for key in keys)
            for name in ("n", "n_events", "df")
        }
        columns["AIC"] = fixed((self[key].aic for key in keys), 2)
        return [
            f"{len(self):,} Cox models; {len(self._errors):,} failed",
            Grid(keys, columns, len(self) - len(keys)),
        ]


def _fit_chunk(chunk: tuple[Parcel[list[ModelCall | Exception]], FitOptions]) -> list[_Outcome]:
    calls, options = chunk[0].content, chunk[1]
    outcomes: list[_Outcome] = []
    for call in calls:
        check_cancelled()
        with collecting_warnings() as found:
            try:
                outcome = (
                    call if isinstance(call, Exception) else fit_frame(ModelFrame(call), options)
                )
            except (DataError, FormulaError, MemoryError) as error:
                outcome = error.with_traceback(None)
        outcomes.append((outcome, found))
    return outcomes


def coxph_many(
    formulas: str | Sequence[str] | Mapping[Any, str],
    data: Tabular,
    *,
    by: str | Sequence[str] | None = None,
    ties: str = "efron",
    weights: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    robust: bool | None = None,
    max_iter: int = _core.MAX_ITER,
    tol: float = _core.TOL,
    n_jobs: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> CoxFits:
    """Fit many Cox models. One that fails is recorded in `errors`, and the rest go on.

    Parameters
    ----------
    formulas : str, list of str, or dict of names to formulas
    data, ties, weights, strata, offset, cluster, subset, robust, max_iter, tol
        As for `coxph`.
    by : str or list of str, optional
        Fit each formula to each group of these columns, as if it were a frame of its own. Only
        the coding of the status, the meaning of text and the kind of weights are judged
        from all rows.
    n_jobs, progress, executor
        As for `validate`.

    Examples
    --------
    >>> df = rs.datasets.pharmaco_smoking()
    >>> fits = rs.coxph_many("Surv(ttr, relapse) ~ grp", df, by="gender")
    >>> fits.glance()[["gender", "n"]].to_dict("list")
    {'gender': ['Female', 'Male'], 'n': [81, 44]}
    """
    named, options = _named(formulas), FitOptions(robust, max_iter, tol)
    table = frame_table(data).private()
    by_names: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    per_row = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster}
    shared = ModelCall.read("~ 1", table, ties, subset=subset, **per_row)
    grouped, groups = GroupedTable(table), _groups(table, by_names) if by_names else {(): None}
    has_model = not (by_names and isinstance(formulas, str))
    jobs: dict[tuple[Any, ...], ModelCall | Exception] = {}
    wholes: dict[Hashable, ModelCall | Exception] = {}
    for name, text in named.items():
        try:
            call = shared.with_text(text, by_names)
            wholes[name] = _judged_on_all_rows(call) if by_names else call
        except (DataError, FormulaError) as error:
            if not has_model:
                raise
            wholes[name] = error
    read = {x for whole in wholes.values() if isinstance(whole, ModelCall) for x in whole.names()}
    plain = sorted(table.plain_names(list(read)), key=table.positions.__getitem__)
    fingerprint = Fingerprint(table, plain, table.blocks(plain)) if table.is_shared else None
    for name, whole in wholes.items():
        whole = replace(whole, fingerprint=fingerprint) if isinstance(whole, ModelCall) else whole
        for group, rows in groups.items():
            job = whole
            if rows is not None and isinstance(whole, ModelCall):
                job = replace(
                    whole, table=Group(grouped, rows), keywords=shared.keywords.take(rows)
                )
            jobs[(name, *group) if has_model else group] = job

    calls = list(jobs.values())
    parts = split(len(jobs), CHUNKS if executor is not None else 8 * CHUNKS)
    chunks = ((Parcel(calls[part.start : part.stop]), options) for part in parts)
    bar, in_threads = (
        ProgressBar("coxph_many", progress),
        table.n_rows >= _ROWS_FOR_THREADS * len(groups),
    )
    results = map_chunks(_fit_chunk, chunks, len(parts), executor, n_jobs, bar, in_threads)
    values = {key[0] if len(key) == 1 else key: key for key in jobs}
    outcomes = dict(zip(values, (outcome for part in results for outcome in part), strict=True))
    for (fit, _), sent in zip(outcomes.values(), calls, strict=True):
        if isinstance(fit, CoxFit) and isinstance(sent, ModelCall):
            # A worker had only the columns that it used, and `update` may want others.
            fit.data.call = sent
    fits = CoxFits(
        {key: fit for key, (fit, _) in outcomes.items() if isinstance(fit, CoxFit)},
        {key: error for key, (error, _) in outcomes.items() if isinstance(error, Exception)},
        {key: found for key, (_, found) in outcomes.items() if found},
        ["model"] * has_model + by_names,
        values,
    )
    _warn_once(fits, len(values))
    return fits


def _judged_on_all_rows(call: ModelCall) -> ModelCall:
    evaluator, formula = Evaluator(call.table, Learnt(), is_training=True), call.formula
    columns = [node for node in formula.variables.values() if type(node) is Name]
    for node in columns:
        evaluator.per_row(node)
    check_meanings(evaluator, call.nodes(), columns)
    weights = call.keywords.single(evaluator, "weights")
    kind = kind_of_weights(None if weights is None else as_number(weights, "weights"))
    return replace(call, known=learn_status_code(evaluator, formula), weight_kind=kind)


def _named(formulas: Any) -> dict[Hashable, str]:
    if isinstance(formulas, Mapping):
        named = dict(formulas)
    else:
        texts = (
            [formulas] if isinstance(formulas, str) or not np.iterable(formulas) else list(formulas)
        )
        if not all(isinstance(text, str) for text in texts):
            raise FormulaError("formulas must be a string, a list of strings, or a dict of them.")
        if repeated := [text for text, count in Counter(texts).items() if count > 1]:
            raise FormulaError(f"The formula {listing(repeated, 1)} is given more than once.")
        named = {text: text for text in texts}
    if not named:
        raise FormulaError("There are no formulas to fit.")
    return named


def _groups(table: Table, names: list[str]) -> dict[tuple[Any, ...], Ints | None]:
    """The rows of each group, in sorted order of the groups."""
    if not all(isinstance(name, str) for name in names):
        raise DataError("by must be a column name or a list of them.")
    factors = []
    for name in names:
        if isinstance(value := table.column(name), Factor) and (value := value.trimmed()).is_text:
            check_levels(value.levels, name, in_formula=False)
        factors.append(as_factor(value, name))
    codes = np.array([factor.codes for factor in factors])
    rows = np.flatnonzero((codes >= 0).all(axis=0))
    if len(rows) == 0:
        raise DataError(f"No row has a value for {listing(names)}.")
    if lost := table.n_rows - len(rows):
        warn(f"{lost:,} rows have no value for {listing(names)} and are in no group.", DataWarning)
    # NumPy sorts 16-bit keys by radix.
    rows = rows[np.lexsort(codes[::-1, rows].astype(np.min_scalar_type(codes.max())))]
    starts = np.flatnonzero(np.append(True, np.diff(codes[:, rows]).any(axis=0)))
    firsts = table.take(rows[starts])
    values = ([x.strip() if isinstance(x, str) else x for x in firsts.raw_values(n)] for n in names)
    keys = zip(*values, strict=True)
    return dict(zip(keys, np.split(rows, starts[1:]), strict=True))


def _warn_once(fits: CoxFits, count: int) -> None:
    notes = []
    for verb, where, found in (
        ("failed", "errors", fits.errors),
        ("gave warnings", "warnings", fits.warnings),
    ):
        if found:
            key, first = next(iter(found.items()))
            first = first[0] if isinstance(first, list) else first
            notes.append(
                f"{len(found):,} of {count:,} fits {verb}; see .{where}. For "
                f"{shorten(repr(key))}: {first}"
            )
    if notes:
        warn("\n".join(notes), RisksetWarning)
