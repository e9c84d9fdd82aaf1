"""What other libraries hand over is read as they define it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.preprocessing import StandardScaler

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close

FRAME = load("random/1")
FORMULA = "Surv(stop, event) ~ x0 + a"


@pytest.mark.parametrize("n", [80, 30_000])
@pytest.mark.parametrize(
    "follow",
    [
        lambda fit: fit.update("~ . + x2").coef,
        lambda fit: rs.step(fit, "~ x0 + x1 + x2").coef,
        lambda fit: fit.x,
        lambda fit: rs.drop1(fit)["aic"],
    ],
)
def test_writing_to_the_array_behind_a_frame_never_changes_a_fit(n, follow):
    names = ["x0", "x1", "x2", "stop", "event"]
    values = np.asfortranarray(random_frame(1, n)[names].to_numpy(float))
    fit, twin = (
        rs.coxph("Surv(stop, event) ~ x0 + x1", pd.DataFrame(values, columns=names, copy=copy))
        for copy in (False, True)
    )
    StandardScaler(copy=False).fit_transform(values[:, :3])
    try:
        found = follow(fit)
    except rs.DataError as error:
        assert "written to" in str(error)  # noqa: PT017
    else:
        assert_close(found, follow(twin), 1e-12)


class Subclass(pl.DataFrame):
    pass


@pytest.mark.parametrize(
    "convert", [pa.RecordBatch.from_pandas, lambda d: Subclass(d.to_dict("list"))]
)
def test_new_rows_are_matched_by_name(convert):
    fit = rs.coxph(FRAME[["x0", "x1"]], rs.Surv(FRAME.stop, FRAME.event))
    assert_close(fit.predict(convert(FRAME[["x1", "x0"]])), fit.predict(), 1e-12)


def test_a_shuffled_index_is_refused_even_if_one_label_differs():
    features = FRAME[["x2"]].sample(frac=1, random_state=0).rename(index={3: 1000})
    with pytest.raises(rs.DataError, match="order"):
        rs.screen(FORMULA, FRAME, features)


def test_arrow_text():
    table, expected = pa.Table.from_pandas(FRAME.drop(columns="a")), rs.coxph(FORMULA, FRAME).coef
    viewed = table.append_column("a", pa.array(FRAME.a.tolist(), pa.string_view()))
    assert rs.coxph(FORMULA, viewed).coef.equals(expected)
    codes = pd.factorize(FRAME.a.mask(FRAME.index < 5, "z"), sort=True)[0]
    coded = table.append_column("a", pa.DictionaryArray.from_arrays(codes, ["p", "q", "r", None]))
    assert_close(rs.coxph(FORMULA, coded).coef, rs.coxph(FORMULA, FRAME[5:]).coef, 1e-12)


def test_masked_durations_are_missing():
    days = np.ma.masked_array((4 * FRAME.stop).to_numpy(int).astype("m8[D]"), FRAME.index < 5)
    found = rs.coxph(FRAME[["x0"]].to_numpy(), rs.Surv(days, FRAME.event.to_numpy()))
    assert_close(found.coef, rs.coxph("Surv(stop, event) ~ x0", FRAME[5:]).coef, 1e-12)


def test_a_date_constant_is_read_in_the_zone_of_its_column():
    local = pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME.index - 40, "h")
    formula = 'Surv(stop, event) ~ I(day >= "2020-01-01")'
    zoned, plain = (FRAME.assign(day=day) for day in (local.tz_localize("Asia/Tokyo"), local))
    assert rs.coxph(formula, zoned).x.equals(rs.coxph(formula, plain).x)


def test_a_series_of_penalty_factors_is_matched_to_integer_column_names():
    x, y = FRAME[["x0", "x1", "x2"]].set_axis([2, 0, 1], axis=1), rs.Surv(FRAME.stop, FRAME.event)
    found = rs.coxnet(x, y, penalty_factor=pd.Series([0.0, 1.0, 3.0]))
    assert_close(found.coefs, rs.coxnet(x, y, penalty_factor=[3, 0, 1]).coefs, 1e-12)
