"""What `validate` adds: scores at given times, intervals and a shrunken model."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import random_frame
from helpers import assert_close, quiet

TIMES = [1.1, 3.1]


def scores(model, rows, **options):
    found = (
        rs.time_roc(model, rows, times=TIMES, **options),
        rs.brier(model, rows, times=TIMES, **options),
    )
    return np.r_[found[0].auc, found[1].score]


@pytest.mark.parametrize("terms", ["x0 + x1 + a", "x0 + x1 + offset(off) + strata(g)"])
def test_the_bootstrap_is_the_loop_that_it_describes(terms):
    frame, formula = random_frame(1, 400), f"Surv(stop, event) ~ {terms}"
    fit = rs.coxph(formula, frame)
    found, gaps, coefs = rs.validate(fit, n_boot=6, times=TIMES), [], []
    for number in range(6):
        drawn = np.random.default_rng([0, number]).integers(400, size=400)
        rows = frame.assign(copies=np.bincount(drawn, minlength=400))
        model = rs.coxph(formula, rows, weights="copies")
        gaps.append(scores(model, None) - scores(model, frame))
        coefs.append(model.coef)
    table = found.table.iloc[2:]
    assert list(table.index) == ["auc(1.1)", "auc(3.1)", "brier(1.1)", "brier(3.1)"]
    assert_close(table["apparent"], scores(fit, None), 1e-12)
    assert_close(table["optimism"], np.mean(gaps, axis=0), 1e-5)
    expected = np.quantile(coefs, [0.1, 0.9], axis=0).T
    assert_close(found.coef_intervals(0.8)[["conf_low", "conf_high"]], expected)


def cohort(seed, n, p=15):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    failure, end = rng.exponential(3 * np.exp(-0.6 * frame.x0)), rng.exponential(9, n)
    return frame.assign(time=np.minimum(failure, end), event=failure < end)


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_corrected_scores_are_those_of_new_rows(method):
    fresh, errors, gains = cohort(99, 20_000), [], []
    for seed in range(25):
        fit = rs.coxph("Surv(time, event) ~ .", cohort(seed, 200))
        found = rs.validate(fit, method=method, n_boot=20, times=TIMES)
        truth = scores(fit, fresh)
        errors.append(found.table.iloc[2:][["apparent", "corrected"]].sub(truth, axis=0))
        gains.append(truth[3] - rs.brier(found.shrunk(), fresh, times=TIMES[1]).score.item())
    apparent, corrected = np.abs(np.mean(errors, axis=0)).T
    assert (corrected < apparent / 2).all()
    assert np.mean(gains) > 0


def test_the_shrunken_model(tmp_path):
    frame = cohort(0, 150)
    fit = rs.coxph("Surv(time, event) ~ .", frame)
    found = rs.validate(fit, n_boot=20)
    model, slope = found.shrunk(), found.table.loc["slope", "corrected"]
    assert_close(model.coef, fit.coef * slope, 1e-12)
    twin = rs.coxph("Surv(time, event) ~ .", frame, init=model.coef, max_iter=0)
    assert_close(model.survfit(frame).at(2), twin.survfit(frame).at(2), 1e-10)
    model.save(tmp_path / "model.json")
    assert rs.load(tmp_path / "model.json").predict(frame).equals(model.predict(frame))
    assert f"shrunk by {slope:.4g}" in str(model)
    assert model.tidy(True)["estimate"].tolist() == np.exp(model.coef).tolist()
    with pytest.raises(rs.DataError, match="shrunken"):
        rs.validate(model)


def test_intervals_come_from_the_bootstrap_and_count_a_term_left_out_as_zero():
    fit = rs.step(rs.coxph("Surv(time, event) ~ x3 * x0 + x1 + x2", cohort(0, 150)), k=0.5)
    with quiet():
        by_folds, found = (rs.validate(fit, method=m, n_boot=60) for m in ("cv", "bootstrap"))
    assert by_folds.coef_intervals().equals(found.coef_intervals())
    assert found.coef_intervals().loc["x0", "conf_low"] > 0.2
    lasso = rs.coxnet("Surv(time, event) ~ .", cohort(0, 150)).at(0.05)
    table = rs.validate(lasso, n_boot=40).coef_intervals(0.8)
    assert list(table.index) == lasso.selected
    assert (table[["conf_low", "conf_high"]] == 0).any(axis=None)


def test_a_time_past_follow_up_is_refused_with_its_reason():
    fit = rs.coxph("Surv(time, event & time < 5) ~ x0", cohort(0, 100))
    with pytest.raises(rs.DataError, match=r"time 900: .*follow-up"):
        rs.validate(fit, times=[1, 900])
