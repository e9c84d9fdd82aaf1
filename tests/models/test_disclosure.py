"""A saved file, read as someone would who wants the patients back."""

import json

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet


def patients(n, seed=0):
    rng = np.random.default_rng([seed, n])
    frame = pd.DataFrame({"age": rng.normal(60, 10, n).round(), "marker": rng.normal(size=n)})
    failure = rng.exponential(np.exp(-0.04 * (frame.age - 60) - 0.5 * frame.marker))
    end = rng.exponential(20, n)
    return frame.assign(time=pd.Series(np.minimum(failure, end)).rank(), event=failure < end)


def share_recovered(path, fit, frame):
    """Those whose risk score the steps of the baseline give to three digits."""
    baseline = json.loads(path.read_text())["model"]["baseline"]
    totals = 1 / np.diff(np.exp(baseline["log_hazard"]), prepend=0)
    guessed = (totals - np.r_[totals[1:], 0]) * np.exp(baseline["level"])
    risk = np.exp(frame[["age", "marker"]] @ fit.coef)[frame.event]
    actual = risk[frame.time[frame.event].sort_values().index].to_numpy()
    return np.mean(abs(guessed / actual - 1) < 1e-3)


@pytest.mark.parametrize("n", [50, 300, 10_000])
@pytest.mark.parametrize("call", [rs.coxph, lambda *model: rs.coxnet(*model).at(0.01)])
def test_differences_of_the_baseline_give_no_patient_away(tmp_path, n, call):
    path, shares = tmp_path / "model.json", {False: [], True: []}
    for seed in range(5):
        fit = call("Surv(time, event) ~ age + marker", frame := patients(n, seed))
        for bands, found in shares.items():
            fit.save(path, bands=bands)
            found.append(share_recovered(path, fit, frame))
    assert min(shares[True]) > 0.8
    assert np.mean(shares[False]) < 0.03


@pytest.mark.parametrize("n", [50, 300, 10_000])
@pytest.mark.parametrize("terms", ["age + marker", "marker + strata(age > 60)"])
def test_loaded_curves_stay_within_a_twentieth_of_their_error(tmp_path, n, terms):
    fit = rs.coxph(f"Surv(time, event) ~ {terms}", frame := patients(n))
    fit.save(tmp_path / "model.json")
    exact = fit.survfit(frame.head(20)).tidy().query("n_event > 0 and estimate > 1e-6")
    loaded = rs.load(tmp_path / "model.json").survfit(frame.head(20)).at(exact["time"].unique())
    found = loaded.stack()[list(zip(exact["curve"], exact["time"], strict=True))].to_numpy()
    assert 0 < (abs(found - exact["estimate"]) / exact["std_error"]).max() < 1 / 20


def test_labels_that_prediction_does_not_need_are_left_out(tmp_path):
    frame, path = load("random/1"), tmp_path / "model.json"
    declared = frame.astype({"a": pd.CategoricalDtype(["Smith", "p", "q", "Jones", "r"])})
    for terms in ("a", "factor(a)", "x0 + strata(a)", "x0 + I(a == 'p')"):
        with quiet():
            fit = rs.coxph(f"Surv(stop, event) ~ {terms}", declared)
        fit.save(path)
        assert not any(name in path.read_text() for name in ("Smith", "Jones"))
        assert rs.load(path).predict(frame).equals(fit.predict(frame))


def test_a_factor_that_the_lasso_left_out_is_not_written(tmp_path):
    frame = load("random/1").assign(doctor=lambda d: "name" + (d.index % 3).astype(str))
    path = rs.coxnet("Surv(stop, event) ~ x0 + doctor", frame)
    path.at(path.lambdas[2]).save(tmp_path / "model.json")
    assert "name1" not in (tmp_path / "model.json").read_text()


def test_bands_are_asked_for_plainly_and_only_where_there_are_some(tmp_path):
    fit, path = rs.coxph("Surv(time, event) ~ age", patients(50)), tmp_path / "model.json"
    with pytest.raises(rs.DataError, match="bands"):
        fit.save(path, bands="no")
    fit.save(path)
    with pytest.raises(rs.DataError, match="without bands"):
        rs.load(path).save(path, bands=True)


def test_small_strata_are_saved_without_a_mean_or_a_baseline(tmp_path):
    frame, path = patients(200).assign(pair=lambda d: np.minimum(d.index // 2, 70)), tmp_path / "m"
    fit = rs.coxph("Surv(time, event) ~ marker + strata(pair)", frame)
    fit.save(path)
    saved, model, large = json.loads(path.read_text())["model"], rs.load(path), frame[140:]
    assert saved["baseline"]["time"] == sorted(large.time[large.event])
    assert saved["strata"]["predictors"][:70] == ["nan"] * 70
    assert model.predict(frame, reference="sample").equals(fit.predict(frame, reference="sample"))
    assert model.predict(large).equals(fit.predict(large))
    assert_close(model.survfit(large).at(50), fit.survfit(large).at(50), 0.01)
    for call in (model.predict, model.survfit, lambda rows: rs.brier(model, rows, times=50)):
        with pytest.raises(rs.DataError, match="under five rows"):
            call(frame)
    fit.save(path, bands=True)
    assert rs.load(path).survfit(frame).at(50).equals(fit.survfit(frame).at(50))
