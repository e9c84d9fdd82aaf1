"""Which rows a call uses, and that each is matched with its own."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close
from riskset.sklearn import CoxPH

FRAME = load("random/1")
SORTED = FRAME.sort_values("x0")
FORMULA = "Surv(stop, event) ~ x0"
Y = rs.Surv(FRAME.stop, FRAME.event)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rs.coxph(FORMULA, SORTED, weights=FRAME.share),
        lambda: rs.coxph(FORMULA, SORTED, subset=FRAME.x1 > 0),
        lambda: rs.coxph(SORTED[["x0"]], Y),
        lambda: rs.Surv(FRAME.stop, SORTED.event),
        lambda: rs.concordance(Y, SORTED.x0),
        lambda: rs.concordance(rs.coxph(FRAME[["x0"]], Y), (SORTED[["x0"]], Y)),
        lambda: rs.concordance(rs.coxph(FRAME[["x0"]].to_numpy(), Y), (SORTED[["x0"]], Y)),
        lambda: rs.time_roc(Y, FRAME.x0, times=1, weights=SORTED.share),
    ],
)
def test_labels_in_another_order_are_refused(call):
    with pytest.raises(rs.DataError, match="another order"):
        call()


def test_an_index_as_a_subset_holds_labels():
    fit = rs.coxph(FORMULA, SORTED, subset=SORTED.index[SORTED.x1 > 0])
    assert_close(fit.coef, rs.coxph(FORMULA, FRAME[FRAME.x1 > 0]).coef, 1e-9)
    with pytest.raises(rs.DataError, match="label 999"):
        rs.coxph(FORMULA, SORTED, subset=pd.Index([1, 999]))


def test_a_column_as_a_subset_must_be_a_mask():
    frame = FRAME.assign(keep=(FRAME.x1 > 0).astype(int).mask(FRAME.index == 3, 9))
    with pytest.raises(rs.DataError, match="9 in row 3"):
        rs.coxph(FORMULA, frame, subset="keep")
    with pytest.raises(rs.DataError, match="boolean mask"):
        rs.coxph(FORMULA, frame, subset=frame.keep)


def test_renaming_a_result_renames_nothing_else():
    frame = load("random/1")
    fit, curves = rs.coxph(FORMULA, frame), rs.survfit("Surv(stop, event) ~ a", frame)
    calls = [
        fit.predict,
        fit.residuals,
        lambda: fit.predict(frame),
        lambda: fit.x,
        lambda: fit.coef,
        curves.median,
    ]
    for call in calls:
        call().index.name = "changed"
    assert [frame.index.name, *(call().index.name for call in calls)] == [None] * 7
    frame.index.name = "changed"
    assert fit.residuals().index.name is None


def test_editing_strata_after_a_fit_changes_nothing():
    frame = load("random/1").astype({"g": "category"})
    fit = rs.coxph(FORMULA + " + strata(g)", frame)
    before = fit.predict()
    frame.loc[:20, "g"] = "u"
    assert fit.predict().equals(before)


def test_a_matrix_fit_regains_the_rows_that_it_left_out():
    x = FRAME[["x0", "x1"]].to_numpy(copy=True)
    x[::7, 1] = np.nan
    fit, expected = rs.coxph(x, Y), rs.coxph(x[:, :1], Y)
    x[:] = 0
    assert fit.n < len(x)
    assert fit.update("~ x0").coef.equals(expected.coef)


def test_a_matrix_fit_takes_a_new_response():
    fit = rs.coxph(FRAME[["x0", "x1", "whole"]], Y).update("Surv(x1, whole > 1) ~ x0")
    assert_close(fit.coef, rs.coxph("Surv(x1, whole > 1) ~ x0", FRAME).coef, 1e-9)


def test_new_rows_bring_the_arrays_that_the_fit_was_given():
    fit = rs.coxph(FORMULA, FRAME, strata=FRAME.g, offset=FRAME.off)
    given = {"strata": FRAME.g, "offset": FRAME.off}
    assert_close(fit.predict(FRAME, strata="g", offset="off"), fit.predict())
    assert_close(rs.concordance(fit, FRAME, **given).estimate, rs.concordance(fit).estimate)
    assert_close(rs.brier(fit, FRAME, times=2, **given).score, rs.brier(fit, times=2).score)
    assert_close(rs.time_roc(fit, FRAME, times=2, **given).auc, rs.time_roc(fit, times=2).auc)


def test_a_model_that_was_only_evaluated_is_not_taken_for_a_fit():
    held = rs.coxph(FORMULA + " + x1", FRAME, init=[2, 0], max_iter=0)
    fit = rs.coxph(FORMULA + " + x1", FRAME)
    with pytest.raises(rs.DataError, match="not converged"):
        rs.anova(held)
    assert held.update("~ .").coef.equals(fit.coef)
    assert_close(rs.step(held).coef, rs.step(fit).coef)


def test_scikit_learn_matches_rows_by_position():
    x, y = SORTED[["x0"]].reset_index(drop=True), rs.Surv(SORTED.stop, SORTED.event)
    assert_close(CoxPH().fit(x, y).coef_, rs.coxph(FORMULA, FRAME).coef, 1e-9)


def test_result_tables_can_be_edited():
    fit, curves = rs.coxph(FORMULA, FRAME), rs.survfit("Surv(stop, event) ~ a", FRAME)
    calls = [fit.tidy, curves.tidy, fit.survfit(FRAME[:2]).tidy, fit.basehaz, lambda: fit.vcov]
    for call in [*calls, lambda: rs.screen(FORMULA, FRAME, ["x1"]), lambda: fit.residuals("score")]:
        table, before = call(), call()
        for column in table:
            table.loc[table.index[0], column] = 7 if table[column].dtype.kind in "fi" else "edited"
        assert (table.iloc[0] != before.iloc[0]).any()
        assert call().equals(before)
