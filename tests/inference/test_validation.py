"""`validate` and the metrics, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import KFold, cross_val_score

import riskset as rs
from helpers import assert_close, quiet
from riskset.sklearn import CoxPH


def follow(rng, rate, censoring=3.0):
    failure, end = rng.exponential(1 / rate), rng.exponential(censoring, len(rate))
    return rs.Surv(np.minimum(failure, end), failure < end)


def corrected(validation, measure):
    return validation.table.loc[measure, "corrected"]


def test_a_lasso_on_noise_is_no_better_than_chance():
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        path = rs.coxnet(rng.normal(size=(120, 1500)), follow(rng, np.ones(120)), n_lambda=10)
        found.append(rs.validate(path.at(path.lambdas[2]), n_boot=20).table.loc["concordance"])
    assert np.mean([row["apparent"] for row in found]) > 0.8
    assert np.mean([row["corrected"] for row in found]) == pytest.approx(0.5, abs=0.05)


def test_a_lasso_on_signal_is_judged_as_new_rows_judge_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_400, 50))
    y = follow(rng, np.exp(x[:, :3] @ [0.7, -0.5, 0.4]))
    fit = rs.cv_coxnet(x[:400], y[:400]).at("min")
    truth = rs.concordance(y[400:], fit.predict(x[400:]).to_numpy()).estimate
    assert corrected(rs.validate(fit, n_boot=20), "concordance") == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_a_resample_keeps_what_the_procedure_always_keeps(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    fit = rs.cv_coxnet(x, follow(rng, np.exp(x[:, 0]))).at("1se")
    assert rs.validate(fit, n_boot=20, method=method).inclusion["x0"] == 1


def test_matched_pairs_are_resampled_whole():
    rng = np.random.default_rng(0)
    pair, x = np.arange(1000) // 2, rng.normal(size=1000)
    fit = rs.coxph(x, follow(rng, np.exp(x + rng.normal(size=500)[pair])), strata=pair)
    assert corrected(rs.validate(fit, n_boot=100), "slope") == pytest.approx(1, abs=0.04)


def test_copies_of_a_row_share_a_fold():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 3)), follow(rng, np.ones(60))
    options = {"ties": "breslow", "lambdas": [0.1, 0.01]}
    copied = rs.cv_coxnet(x, y, subset=np.r_[0:60, 0:60], **options)
    weighted = rs.cv_coxnet(x, y, weights=np.full(60, 2), folds=copied.folds, **options)
    assert_close(copied.tidy()["estimate"], weighted.tidy()["estimate"])


def stratified(seed, n, size):
    """Rows whose stratum sets their risk, the uncensored truth, and the survival to time 1."""
    rng = np.random.default_rng(seed)
    stratum, x = np.arange(n) // size, rng.normal(size=n)
    is_high = stratum % 2
    rate = np.exp(x + 2 * is_high - 1.5)
    failure = rng.exponential(1 / rate)
    end = rng.exponential(np.where(is_high | (size == 2), 1, 20))
    frame = pd.DataFrame({"time": np.minimum(failure, end), "event": failure < end})
    return frame.assign(x=x, stratum=stratum, high=is_high), rs.Surv(failure, np.ones(n))


def test_each_large_stratum_has_its_own_censoring():
    frame, truth = stratified(0, 40_000, 20_000)
    fit = rs.coxph("Surv(time, event) ~ x + strata(stratum)", frame)
    survival = fit.survfit(frame).at(1).to_numpy()[:, 0]
    auc = rs.time_roc(truth, -survival, times=1).auc.item()
    assert rs.time_roc(fit, times=1).auc.item() == pytest.approx(auc, abs=0.004)
    assert abs(rs.time_roc(fit.y, -survival, times=1).auc.item() - auc) > 0.008
    score = np.mean(((truth.stop > 1) - survival) ** 2)
    assert rs.brier(fit, times=1).score.item() == pytest.approx(score, abs=0.003)


def test_small_strata_share_their_censoring():
    frame = stratified(0, 6000, 2)[0]
    fit = rs.coxph("Surv(time, event) ~ x + strata(stratum)", frame)
    survival = fit.survfit(frame).at(1, extend=True).to_numpy()[:, 0]
    pooled = rs.time_roc(fit.y, -survival, times=1).auc
    assert_close(rs.time_roc(fit, times=1).auc, pooled, 1e-9)


def test_a_metric_that_is_nan_says_why():
    frame = stratified(0, 200, 100)[0]
    fit = rs.coxph("Surv(time, event) ~ x", frame.assign(event=frame.event & (frame.time < 2)))
    for metric in (rs.time_roc(fit, times=[0.5, 1, 500]), rs.brier(fit, times=[0.5, 1, 500])):
        assert "follow-up" in metric.tidy()["reason"].iloc[-1]
        assert "NA at 500" in str(metric)
    assert metric.integrated_range == (0.5, 1)
    assert "from 0.5 to 1" in str(metric)


def test_scikit_learn_scores_within_strata():
    frame = stratified(0, 600, 300)[0]
    x, y = frame[["x"]], rs.Surv(frame.time, frame.event)
    with quiet():
        model = CoxPH().fit(x, y, strata=frame.stratum)
    expected = rs.concordance(rs.coxph("Surv(time, event) ~ x + strata(stratum)", frame)).estimate
    assert_close([model.score(x, y), model.score(x, y, strata=frame.stratum)], [expected] * 2)
    with pytest.raises(rs.DataError, match="needs strata="):
        model.score(x[:50], y[:50])


def test_scikit_learn_routes_strata_offsets_and_weights():
    frame = stratified(0, 600, 300)[0].assign(w=lambda d: 1 + d.index % 3, o=lambda d: d.index % 2)
    x, y, folds = (
        frame[["x"]],
        rs.Surv(frame.time, frame.event),
        KFold(3, shuffle=True, random_state=0),
    )
    routed = {"strata": frame.stratum, "offset": frame.o, "sample_weight": frame.w}
    with config_context(enable_metadata_routing=True):
        found = cross_val_score(CoxPH(), x, y, cv=folds, params=routed)
    expected = []
    for training, held_out in folds.split(x):
        formula = "Surv(time, event) ~ x + offset(o) + strata(stratum)"
        fit, new = rs.coxph(formula, frame.iloc[training], weights="w"), frame.iloc[held_out]
        risk = fit.coef["x"] * new.x + new.o
        found_here = rs.concordance(
            y[held_out], risk.to_numpy(), weights=new.w.to_numpy(), strata=new.stratum.to_numpy()
        )
        expected.append(found_here.estimate)
    assert_close(found, expected)
