"""Small inputs that break other tools, R among them."""

import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet
from optimality import worst_violation


def fit(name, terms, response="Surv(time, status)", **options):
    return rs.coxph(f"{response} ~ {terms}", load(name), **options)


def survival(model, time, **row):
    return model.survfit(row).at(time).to_numpy()[0]


def test_group_with_no_events():
    with pytest.warns(rs.ConvergenceWarning, match="'trt'.*likelihood-ratio") as caught:
        model = fit("no_events_in_group", "trt + x")
    assert caught[0].filename == __file__
    assert model.diverging == ["trt"]
    assert_close(model.coef["x"], 0.7336, 1e-4)


def test_collinear_columns():
    with pytest.warns(rs.AliasWarning, match="'xz'"):
        model = fit("collinear", "x + z + xz")
    assert_close(model.coef, [0.696835, 0.256073, np.nan])
    assert (model.aliased, model.df) == (["xz"], 2)
    assert_close(model.predict(load("collinear")), fit("collinear", "x + z").predict())
    with pytest.warns(rs.AliasWarning, match="'k'"):
        assert fit("collinear", "x + k").aliased == ["k"]


def test_column_far_from_zero():
    model = fit("far_from_zero", "year")
    assert_close([model.coef["year"], *survival(model, 10, year=2015)], [0.686439, 0.535348])


@pytest.mark.parametrize("value", [9999, 999_999, 99_999_999, 999_999_999])
def test_outlier_that_fails_first(value):
    model = rs.coxph("Surv(time, status) ~ x", load("outlier").replace({"x": {9999: value}}))
    without = fit("outlier", "x", subset="x < 1000")
    assert_close(model.coef, without.coef)
    assert_close(model.se, without.se)
    assert_close([model.coef["x"], *survival(model, 10, x=0)], [0.633, 0.553], 1e-3)
    assert np.isfinite(model.residuals()).all()


def test_missing_values():
    model, new = fit("missing", "x + z"), load("missing").head(5)
    assert (model.n, len(model.dropped)) == (34, 6)
    assert_close(model.coef["x"], 0.584829)
    assert "6 observations dropped" in str(model.summary())
    incomplete = new[["x", "z"]].isna().any(axis=1).tolist()
    assert model.predict(new).isna().tolist() == incomplete
    assert model.survfit(new).at(5).iloc[:, 0].isna().tolist() == incomplete
    assert any(incomplete)


def test_step_keeps_to_the_same_rows():
    chosen = rs.step(fit("missing_in_censored", "x + u"))
    assert (chosen.terms, chosen.n) == (["x"], 35)
    assert_close(chosen.aic, 154.334, 1e-5)
    with pytest.warns(rs.DataWarning, match="5 of the 40 rows"):
        assert rs.step(fit("missing_in_censored", "x"), "~ . + u").n == 35


@pytest.mark.parametrize("function", [rs.anova, rs.compare])
def test_fits_to_other_rows_are_not_compared(function):
    with pytest.raises(rs.DataError, match="different rows"):
        function(fit("same_n_other_rows", "x + u"), fit("same_n_other_rows", "x + z + v"))


def test_anova_needs_nested_fits():
    with pytest.raises(rs.DataError, match=r"not nested.*compare"):
        rs.anova(fit("base", "x"), fit("base", "z + g"))


def test_step_keeps_the_strata():
    chosen = rs.step(fit("base", "x + z + strata(g)"))
    assert chosen.formula == "Surv(time, status) ~ x + strata(g)"
    assert_close(chosen.aic, 101.790, 1e-5)


def test_editing_the_frame_changes_nothing():
    frame = load("base")
    model = rs.coxph("Surv(time, status) ~ x", frame)
    frame.loc[:, ["x", "z", "time"]] = 1.0
    assert_close(survival(model, 10, x=0), [0.535348])
    assert_close(model.update("~ . + z").coef, [0.696835, 0.256073])


def test_unseen_level():
    with pytest.raises(rs.DataError, match=r"g has the level 'new'.*'a', 'b'"):
        fit("base", "x + g").predict({"x": 0, "g": "new"})


def test_ties_weights_and_clusters():
    model = fit("ties_weights", "x + z")
    assert_close([model.coef["x"], *survival(model, 2, x=0, z=0)], [0.676095, 0.474710])
    # R printed six decimals.
    assert_close(fit("ties_weights", "x + z", cluster="id").se.round(6), [0.179884, 0.245565])
    assert_close(fit("ties_weights", "x + z", weights="w").coef["x"], 0.783814)


def test_times_that_differ_by_rounding():
    assert_close(fit("near_ties", "x").coef, [0.486104])


@pytest.mark.parametrize(
    ("response", "expected"),
    [("time, s12", 0.696835), ("time_zero, status", 0.694986), ("time_neg, status", 0.696835)],
)
def test_response_coding(response, expected):
    assert_close(fit("response_coding", "x + z", f"Surv({response})").coef["x"], expected)
    path = rs.coxnet(f"Surv({response}) ~ x + z", load("response_coding"))
    assert_close(path.at(0).coef["x"], expected)


@pytest.mark.parametrize(
    ("status", "message"), [("s012", "0, 1, 2.*s012 == 1"), ("s0", "no events")]
)
def test_unusable_status(status, message):
    with pytest.raises(rs.DataError, match=message):
        fit("response_coding", "x", f"Surv(time, {status})")


def test_delayed_entry():
    model = fit("delayed_entry", "x", "Surv(start, stop, status)")
    found = [*model.coef, *model.se, *survival(model, [3, 6], x=0), rs.concordance(model).estimate]
    assert_close(found, [1.33617, 0.665928, 0.782931, 0.524697, 0.722222], 5e-6)


def test_outside_scores():
    frame = load("scores")
    y = rs.Surv(frame.time, frame.status)
    assert_close(rs.concordance(y, frame.risk).estimate, 0.802326)
    assert_close(rs.concordance(y, frame.risk, method="uno", tau=8.5).estimate, 0.864157)
    roc = rs.time_roc(y, frame.risk, times=[0.5, 5, 100])
    assert roc.auc.isna().tolist() == roc.se.isna().tolist() == [True, False, True]


def test_more_columns_than_rows():
    frame, formula = load("wide"), "Surv(time, status) ~ ."
    model = rs.coxnet(formula, frame, ties="breslow").at(0.2)
    assert len(model.selected) == 5
    assert_close(model.coef[["v0", "v1"]], [0.2946, -0.4785], 1e-3)
    path = rs.coxnet(formula, frame, lambda_min_ratio=1e-4)
    assert (
        worst_violation(path, frame.iloc[:, 2:].to_numpy(), rs.Surv(frame.time, frame.status))
        <= 1e-4
    )
    assert path.stop_reason.startswith("saturated")
    with pytest.raises(rs.DataError, match="coxnet"):
        rs.coxph(formula, frame)


def test_few_events():
    frame, formula = load("few_events"), "Surv(time, status) ~ x + z"
    with pytest.raises(rs.DataError, match="training set has no event"):
        rs.cv_coxnet(formula, frame, folds="fold_bad")
    with quiet():
        events = frame.status.groupby(rs.cv_coxnet(formula, frame, n_folds=3).folds).sum()
    assert events.max() - events.min() <= 1
    assert rs.coxnet("Surv(time, status) ~ x", frame).n_nonzero.iloc[-1] == 1
