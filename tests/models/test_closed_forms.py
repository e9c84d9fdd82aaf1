"""Results that can be worked out by hand, or by differentiating the definition."""

import math

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close, naive_likelihood, quiet

# The likelihood is r / (2r + 1) * 1 / (r + 1), with r = exp(b), which peaks at r = 1 / sqrt(2).
THREE = pd.DataFrame({"time": [1, 2, 3], "event": [1, 1, 0], "x": [1, 0, 1]})
R = 1 / math.sqrt(2)


def test_three_rows():
    fit = rs.coxph("Surv(time, event) ~ x", THREE)
    first, second = 2 * R / (2 * R + 1), R / (R + 1)
    hazards = np.cumsum([1 / (2 * R + 1), 1 / (R + 1)])
    assert_close(
        [*fit.coef, fit.loglik, fit.loglik_null],
        [math.log(R), math.log(first / 2 * (1 - second)), -math.log(6)],
        1e-9,
    )
    assert_close(fit.vcov, [[1 / (first * (1 - first) + second * (1 - second))]], 1e-7)
    assert_close(fit.residuals(), [1 - R * hazards[0], 1 - hazards[1], -R * hazards[1]], 1e-8)
    assert_close(fit.residuals("schoenfeld"), [[1 - first], [-second]], 1e-8)
    assert_close(
        fit.survfit({"x": 0}).at([-1, 0.999, 1, 2, 9], extend=True),
        [np.exp(-np.array([0, 0, *hazards, hazards[1]]))],
        1e-8,
    )
    assert_close(
        fit.summary().tests.loc["score", "chisq"], (1 - 2 / 3 - 1 / 2) ** 2 / (2 / 9 + 1 / 4), 1e-12
    )


@pytest.mark.parametrize(("ties", "denominators"), [("efron", [4, 3]), ("breslow", [4, 4])])
def test_null_model_with_a_tie(ties, denominators):
    fit = rs.coxph(
        "Surv(time, event) ~ 1", {"time": [0, 0, 1, 2], "event": [1, 1, 0, 0]}, ties=ties
    )
    hazard = sum(1 / d for d in denominators)
    assert_close([fit.loglik, fit.df, len(fit.coef)], [-np.log(denominators).sum(), 0, 0], 1e-12)
    curve = fit.survfit().tidy([0]).iloc[0]
    assert_close(
        curve[["estimate", "std_error"]],
        math.exp(-hazard) * np.array([1, math.hypot(*(1 / d for d in denominators))]),
        1e-12,
    )
    assert fit.predict().tolist() == [0] * 4
    assert fit.residuals("dfbeta").shape == (4, 0)
    assert "Null model" in str(fit.summary())


def test_kaplan_meier_by_hand():
    curves = rs.survfit("Surv(time, event) ~ 1", {"time": [1, 2, 2, 4], "event": [1, 1, 0, 1]})
    table = curves.tidy()
    assert_close(table["estimate"], [3 / 4, 1 / 2, 0], 1e-15)
    assert_close(table["std_error"][1], math.sqrt(1 / 12 + 1 / 6) / 2, 1e-15)
    assert curves.median().tolist() == [3]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("spread", [1, 40, 400])
def test_likelihood_and_information_match_the_naive_twin(seed, spread):
    """At a large spread, running sums would cancel and one shift would underflow."""
    frame, ties = load(f"random/{seed}"), ["efron", "breslow"][seed % 2]
    y = (
        rs.Surv(frame.start, frame.stop, frame.event)
        if seed % 4 < 2
        else rs.Surv(frame.stop, frame.event)
    )
    x, offset = frame[["x0", "x1"]].to_numpy(), spread * frame.x3.round().to_numpy()
    options, beta = {"ties": ties, "weights": frame.share, "strata": frame.g}, np.array([0.3, -0.2])
    fit = rs.coxph(x, y, offset=offset, init=beta, max_iter=0, robust=False, **options)

    def naive(beta):
        return naive_likelihood(x @ beta + offset, y, **options)

    assert_close(fit.loglik, naive(beta)[0], 1e-10)
    # A row that has its risk sets to itself, or no share of them, leaves only rounding error.
    assert_close(fit.residuals() * frame.share, naive(beta)[1], 1e-8, floor=1e-13)
    if ties == "breslow":
        formula = "Surv(start, stop, event) ~ x0 + x1 + strata(g) + offset(o)"
        new = frame.assign(o=offset, start=-1 if y.start is None else y.start)
        model = rs.coxph(formula, new, ties=ties, weights="share", init=beta, max_iter=0)
        expected = frame.event - fit.residuals()
        assert_close(model.predict(new, type="expected"), expected, 1e-7, floor=1e-13)
    information = [
        (naive(beta - step)[1] - naive(beta + step)[1]) @ x / 2e-5 for step in 1e-5 * np.eye(2)
    ]
    assert_close(np.linalg.inv(fit.vcov), information)


def test_robust_score_test_keeps_the_offset():
    frame = load("random/2")
    y, x = rs.Surv(frame.stop, frame.event), frame[["x0", "x1"]].to_numpy()

    def score(weights):
        return naive_likelihood(frame.off.to_numpy(), y, "breslow", weights)[1] @ x

    nudges = [1e-6 * (frame.id == cluster).to_numpy() for cluster in frame.id.unique()]
    shares = np.array([(score(1 + nudge) - score(1 - nudge)) / 2e-6 for nudge in nudges])
    fit = rs.coxph(x, y, ties="breslow", offset=frame.off, cluster=frame.id)
    assert_close(
        fit.summary().tests.loc["robust_score", "chisq"],
        score(None) @ np.linalg.solve(shares.T @ shares, score(None)),
    )


def test_expected_events_of_an_interval_and_their_error():
    frame, formula = load("random/1"), "Surv(start, stop, event) ~ x0 + x1 + offset(off)"
    fit = rs.coxph(formula, frame, ties="breslow")
    found = fit.predict(frame, type="expected", se=True)
    assert_close(found["fit"], frame.event - fit.residuals(), 1e-10)

    def expected(beta):
        return rs.coxph(formula, frame, ties="breslow", init=beta, max_iter=0).predict(
            type="expected"
        )

    beta = fit.coef.to_numpy()
    slopes = np.array(
        [(expected(beta + step) - expected(beta - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    ).T
    risk = np.exp(fit.predict(reference="zero").to_numpy())
    at_risk = np.array(
        [(frame.start < time) & (frame.stop >= time) for time in frame.stop[frame.event == 1]]
    )
    variance = risk**2 * ((at_risk @ risk) ** -2 @ at_risk) + np.einsum(
        "ij,jk,ik->i", slopes, fit.vcov, slopes
    )
    assert_close(found["se"], np.sqrt(variance))


def test_error_of_a_risk_is_by_the_delta_method():
    fit = rs.coxph("Surv(stop, event) ~ x0 + a", load("random/1"))
    linear, risk = fit.predict(se=True), fit.predict(type="risk", se=True)
    assert_close(
        risk,
        np.exp(linear[["fit"]].to_numpy()) * np.column_stack([np.ones(fit.n), linear["se"]]),
        1e-12,
    )


def test_perfect_ordering_diverges_quickly():
    with quiet():
        fit = rs.coxph(np.arange(300.0), rs.Surv(np.arange(300), np.ones(300)))
    assert fit.diverging == ["x0"] or not fit.converged
    assert fit.loglik > -1e-3


@pytest.mark.parametrize("lift", [0, 8, 14, 30])
def test_the_error_of_a_late_entrants_expected_count(lift, tmp_path):
    frame = random_frame(2, 80).assign(start=0.0, off=0.0)
    late = frame.assign(start=1000.0, stop=frame.stop + 1000, off=lift)
    frame = pd.concat([frame, late], ignore_index=True)
    fit = rs.coxph("Surv(start, stop, event) ~ x0 + offset(off)", frame, ties="breslow")
    risk, row = np.exp(fit.coef["x0"] * frame.x0 + frame.off), 80 + frame.stop[:80].argmax()
    variance, slope = 0.0, 0.0
    for time in late.stop[late.event == 1]:
        at_risk = risk * (frame.start < time) * (frame.stop >= time)
        step = risk[row] / at_risk.sum()
        variance += step**2
        slope += step * (frame.x0[row] - at_risk @ frame.x0 / at_risk.sum())
    expected = np.sqrt(variance + slope**2 * fit.se["x0"] ** 2)
    assert_close(fit.predict(frame, type="expected", se=True)["se"][row], expected, 1e-8)
    if lift == 30:
        fit.save(tmp_path / "model.json", bands=True)
        with pytest.warns(rs.InferenceWarning, match="loaded model"):
            found = rs.load(tmp_path / "model.json").predict(frame, type="expected", se=True)
        assert np.isnan(found["se"][row])
