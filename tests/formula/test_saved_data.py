"""Columns as Stata, SAS, spreadsheets and databases hand them over."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close

FORMULA = "Surv(ttr, relapse) ~ grp + age"


@pytest.fixture
def frame():
    return load("smoking")


def with_gaps(frame, blank):
    return frame.assign(grp=frame.grp.astype(object).mask(frame.index < 10, blank))


@pytest.mark.parametrize(
    "saved",
    [
        lambda d: with_gaps(d, "").astype({"grp": "category"}),
        lambda d: with_gaps(d, " ").astype({"grp": "category"}),
        lambda d: pa.Table.from_pandas(with_gaps(d, "").astype({"grp": "category"})),
        lambda d: pl.from_pandas(with_gaps(d, "")).cast(
            {"grp": pl.Enum(["", "combination", "patchOnly"])}
        ),
        lambda d: d.assign(grp=with_gaps(d, "").grp.map(str.encode)),
    ],
)
def test_blanks_are_missing_in_categories_and_bytes(frame, saved):
    fit, expected = rs.coxph(FORMULA, saved(frame)), rs.coxph(FORMULA, frame[10:])
    assert fit.n == 115
    pd.testing.assert_series_equal(fit.coef, expected.coef)


def test_bytes_in_another_encoding_are_refused(frame):
    with pytest.raises(rs.DataError, match="encoding="):
        rs.coxph(
            FORMULA, frame.assign(grp=(frame.grp + "é").map(lambda text: text.encode("latin-1")))
        )


def test_an_accent_has_one_spelling(frame):
    frame["grp"] = frame.grp.replace("patchOnly", "seulé")
    mixed = frame.assign(grp=frame.grp.mask(frame.index % 2 == 0, frame.grp.str.normalize("NFD")))
    pd.testing.assert_series_equal(rs.coxph(FORMULA, mixed).coef, rs.coxph(FORMULA, frame).coef)
    wanted = unicodedata.normalize("NFD", 'grp == "seulé"')
    assert rs.coxph("Surv(ttr, relapse) ~ age", mixed, subset=wanted).n == 64


@pytest.mark.parametrize(
    "saved",
    [
        lambda d: d.assign(pid=d.pid.astype("uint64")),
        lambda d: d.assign(pid=d.pid.astype("uint64") + np.uint64(2**63)),
        lambda d: d.assign(pid=d.pid.astype(object)),
        lambda d: d.assign(pid=d.pid.astype(object) + 10**30),
        lambda d: pd.concat([d.astype({"pid": "Int64"}), d.head(1).drop(columns="pid")]),
        lambda d: pl.concat(
            [pl.from_pandas(d), pl.from_pandas(d.head(1).drop(columns="pid"))], how="diagonal"
        ),
        lambda d: pa.concat_tables(
            [pa.table(d), pa.table(d.head(1).drop(columns="pid"))], promote_options="default"
        ).replace_schema_metadata(),
    ],
)
@pytest.mark.parametrize("role", ["cluster", "strata"])
def test_long_identifiers_stay_apart(frame, saved, role):
    frame["short"] = frame.id % 20
    frame["pid"] = 10**17 + frame.short
    fit, expected = (
        rs.coxph(FORMULA, saved(frame), **{role: "pid"}),
        rs.coxph(FORMULA, frame, **{role: "short"}),
    )
    assert_close([fit.coef, fit.se], [expected.coef, expected.se], 1e-9)


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_single_precision_decimals_are_the_decimals_typed(frame, dtype):
    frame = frame.assign(t=frame.ttr / 10, dose=frame.priorAttempts / 10)
    single = frame.astype({"t": dtype, "dose": dtype})
    times = np.arange(1, 30) / 10
    found, expected = (rs.survfit("Surv(t, relapse) ~ 1", d).at(times) for d in (single, frame))
    assert found.equals(expected)
    for term in ("I(dose <= 0.1)", "I(dose %in% c(0.1, 0.3))", "cut(dose, c(-1, 0.1, 0.3, Inf))"):
        found, expected = (rs.coxph(f"Surv(t, relapse) ~ {term}", d).x for d in (single, frame))
        assert found.equals(expected)


def test_a_stored_pandas_index_is_not_a_predictor(frame):
    frame = frame[["ttr", "relapse", "age"]].sort_values("ttr")
    assert rs.coxph("Surv(ttr, relapse) ~ .", pa.Table.from_pandas(frame)).terms == ["age"]


@pytest.mark.parametrize("width", [1, 40])
def test_the_widest_polars_integers(frame, width):
    x = np.random.default_rng(0).integers(9, size=(len(frame), width))
    y, table = rs.Surv(frame.ttr, frame.relapse), pl.DataFrame(x).cast(pl.Int128)
    assert_close(rs.coxph(table, y).coef, rs.coxph(x, y).coef, 1e-12)


def test_periods_are_levels(frame):
    frame["year"] = pd.PeriodIndex((2001 + frame.id % 3).astype(str), freq="Y")
    assert list(rs.coxph("Surv(ttr, relapse) ~ year", frame).coef.index) == ["year2002", "year2003"]


def test_a_duration_as_tau(frame):
    fit = rs.coxph(FORMULA, frame)
    assert rs.concordance(fit, tau=pd.Timedelta(weeks=4)) == rs.concordance(fit, tau=28)
