"""Every container and column type gives the fit of plain float64, or a message naming the cause."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close

FORMULA = "Surv(stop, event) ~ k * m + x0 + a + flag"


def clean(n=None):
    frame = random_frame(0, n)
    frame = frame.assign(
        k=(frame.x1 * 10).round() % 100,
        m=(frame.x2 * 50).round() % 100,
        flag=frame.x3 > 0,
        x0=frame.x0.round(),
    )
    return frame[["stop", "event", "k", "m", "x0", "a", "flag"]].astype({"event": float})


def same_fit(data, reference, formula=FORMULA):
    fit, expected = rs.coxph(formula, data), rs.coxph(formula, reference)
    assert (fit.n, list(fit.coef.index)) == (expected.n, list(expected.coef.index))
    assert_close(fit.coef, expected.coef, 1e-10)
    assert_close(expected.predict(data), expected.predict(reference), 1e-10)


CONVERSIONS = {
    "small": lambda d: d.astype(
        {"k": "int8", "m": "uint8", "x0": "float32", "stop": "int16", "event": bool}
    ),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "category": lambda d: d.astype({"a": "category", "event": "category"}),
    "decimal": lambda d: d.assign(k=d.k.map(decimal.Decimal)),
    "duration": lambda d: d.assign(stop=pd.to_timedelta(d.stop, unit="D")),
    "duplicate index": lambda d: d.set_axis([7] * len(d)),
    "multi-index": lambda d: d.set_index(["a", "k"], drop=False),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).with_columns(
        pl.col("a").cast(pl.Categorical)
    ),
    "polars enum": lambda d: pl.from_pandas(d).with_columns(
        pl.col("a").cast(pl.Enum(["p", "q", "r"]))
    ),
    "polars duration": lambda d: pl.from_pandas(d.assign(stop=pd.to_timedelta(d.stop, unit="D"))),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow dictionary": lambda d: pa.Table.from_pandas(d.astype({"a": "category"})),
}


@pytest.mark.parametrize("n", [None, 6000])
@pytest.mark.parametrize("name", CONVERSIONS)
def test_column_types(name, n):
    same_fit(CONVERSIONS[name](clean(n)), clean(n))


@pytest.mark.parametrize("name", [name for name in CONVERSIONS if name != "small"])
def test_missing_values_in_each_type(name):
    frame = clean().astype({"flag": object})
    for k, column in enumerate(frame.columns):
        frame.loc[k, column] = None
    assert rs.coxph(FORMULA, frame).n == len(frame) - 7
    same_fit(CONVERSIONS[name](frame), frame)


@pytest.mark.parametrize(
    "convert", [lambda d: d, lambda d: d.convert_dtypes(), pl.from_pandas, pa.Table.from_pandas]
)
def test_wide_frames_are_read_in_bulk(convert):
    rng = np.random.default_rng(0)
    frame = (
        pd.DataFrame(rng.integers(9, size=(200, 60)))
        .add_prefix("v")
        .astype({"v3": float, "v40": "int32"})
    )
    frame.loc[5, "v3"] = np.nan
    frame.insert(30, "a", rng.choice(["p", "q"], 200))
    y = rs.Surv(rng.exponential(size=200), np.ones(200))
    fit = rs.coxph("Surv(t, e) ~ .", convert(frame.assign(t=y.stop, e=1)))
    assert_close(fit.coef, rs.coxph(frame.assign(a=frame.a == "q").to_numpy(float), y).coef, 1e-10)
    assert list(fit.dropped) == [5]


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.broadcast_to(x, x.shape),  # Read-only.
        lambda x: x.astype(">f8"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), float, offset=1).reshape(x.shape),
        lambda x: x.tolist(),
        pd.DataFrame,
        pl.DataFrame,
        *(
            lambda x, dtype=dtype: x.astype(dtype)
            for dtype in ("i1", "u1", "i2", "i4", "i8", "f2", "f4", object)
        ),
    ],
)
def test_array_layouts(layout):
    frame = clean()
    x, y = frame[["k", "m"]].to_numpy(), rs.Surv(frame.stop, frame.event)
    assert_close(rs.coxph(layout(x), y).coef, rs.coxph(x, y).coef, 1e-12)
    assert_close(rs.coxph(x, y).predict(layout(x)), rs.coxph(x, y).predict(), 1e-12)


def test_a_categorical_is_set_against_its_first_level_ordered_or_not():
    frame = clean()
    for ordered in (False, True):
        data = frame.assign(a=pd.Categorical(frame.a, ["r", "p", "q"], ordered))
        fit = rs.coxph("Surv(stop, event) ~ a", data)
        assert list(fit.coef.index) == ["ap", "aq"]
        assert_close(fit.predict(frame.head(2)), fit.predict().head(2), 1e-12)


def test_strings_sort_as_in_a_dictionary():
    levels = ["_x", "<5", "10", "2", "65-70", "65+", "a", "B", "e", "é", "f"]
    frame = random_frame(0, 440).assign(a=levels[::-1] * 40)
    assert list(rs.coxph("Surv(stop, event) ~ a", frame).coef.index) == [
        f"a{level}" for level in levels[1:]
    ]


def test_a_hand_kept_sheet():
    text = clean().to_csv(index=False) + ",,,,,,\n,,,,, ,\n"
    same_fit(pd.read_csv(io.StringIO(text)).head(len(clean())), clean())
    assert rs.coxph(FORMULA, pd.read_csv(io.StringIO(text))).n == len(clean())
    mixed = clean().astype({"k": object})
    mixed.loc[::3, "k"] = mixed.k[::3].map(" {} ".format)
    same_fit(mixed, clean())
    as_text = load("random/1").astype({"x0": str, "stop": str})
    same_fit(as_text, load("random/1"), "Surv(stop, event) ~ as.numeric(x0)")


@pytest.mark.parametrize("stray", [".", "n/a", "1,5", "<0.5", "12 kg"])
@pytest.mark.parametrize("column", ["x0", "whole", "stop", "event"])
def test_a_stray_value_among_numbers_is_refused(column, stray):
    frame = load("random/1").astype({column: str})
    frame.loc[3, column] = stray
    with pytest.raises(rs.DataError, match=f"{column}.*'{stray}'"):
        rs.coxph("Surv(stop, event) ~ x0 + whole", frame)


def test_decimal_commas_and_dates_as_text_are_refused():
    frame = load("random/1")
    dates = pd.date_range("2020-01-01", periods=len(frame))
    for column in (frame.x0.astype(str).str.replace(".", ","), dates.astype(str)):
        with pytest.raises(rs.DataError, match=r"looks numeric.*factor\(x0\)"):
            rs.coxph("Surv(stop, event) ~ x0", frame.assign(x0=column))
    entered = frame.assign(entry=dates, exit=dates + pd.to_timedelta(frame.stop, unit="D"))
    assert_close(
        rs.coxph("Surv(exit - entry, event) ~ x0", entered).coef,
        rs.coxph("Surv(stop, event) ~ x0", frame).coef,
    )
    with pytest.raises(rs.DataError, match="Subtract a starting date"):
        rs.coxph("Surv(exit, event) ~ x0", entered)


def test_factor_is_always_honoured_and_codes_stay_codes():
    frame = load("random/1").astype({"whole": str})
    assert rs.coxph("Surv(stop, event) ~ whole", frame).df == 2
    frame.loc[::4, "whole"] = "n/a"
    listed = 'Surv(stop, event) ~ factor(whole, levels = c("1", "2", "3", "n/a"))'
    assert rs.coxph(listed, frame).df == 3


def test_a_status_in_words_is_not_guessed():
    frame = clean().assign(status=lambda d: d.event.map({1: "yes", 0: "no"}))
    with pytest.raises(rs.DataError, match=r"'no', 'yes' \(in 25, 59 rows\)"):
        rs.coxph("Surv(stop, status) ~ k", frame)
    assert rs.coxph('Surv(stop, status == "yes") ~ k', frame).n_events == frame.event.sum()
    frame.loc[0, "status"] = "Yes "
    with pytest.raises(rs.DataError, match="'Yes'"):
        rs.coxph('Surv(stop, status == "yes") ~ k', frame)


@pytest.mark.parametrize("twin", ["P", "p.", "p\u200b", "\uff50"])
def test_levels_that_all_but_agree_are_refused(twin):
    frame = clean()
    frame.loc[:9, "a"] = twin
    with pytest.raises(rs.DataError, match="differ only") as caught:
        rs.coxph("Surv(stop, event) ~ a", frame)
    assert all(repr(level) in str(caught.value) for level in ("p", twin))
    remedy = str(caught.value).partition("write ")[2].removesuffix(".")
    assert rs.coxph(f"Surv(stop, event) ~ {remedy}", frame).df == 3
