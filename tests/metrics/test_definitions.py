"""The metrics beside their quadratic definitions."""

import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close


def uncensored_before(y, weights, time):
    survival = 1.0
    for moment in np.unique(y.stop[~y.event & (y.stop < time)]):
        censored = ~y.event & (y.stop == moment)
        survival *= 1 - weights[censored].sum() / weights[censored | (y.stop > moment)].sum()
    return survival


def naive_auc(y, risk, weights, time, inclusive):
    cases = y.event & ((y.stop <= time) if inclusive else (y.stop < time))
    as_case = weights[cases] / [uncensored_before(y, weights, stop) for stop in y.stop[cases]]
    as_control = weights * (y.stop > time)
    wins = (np.sign(risk[cases, None] - risk) + 1) / 2
    return as_case @ wins @ as_control / (as_case.sum() * as_control.sum())


@pytest.mark.parametrize("seed", range(6))
def test_auc_its_curve_and_its_jackknife_error(seed):
    frame, inclusive = load(f"random/{seed}"), seed % 2 == 1
    y, risk, weights = (
        rs.Surv(frame.stop, frame.event),
        frame.x0.round(1).to_numpy(),
        frame.share.to_numpy(),
    )
    roc = rs.time_roc(y, risk, times=[4, 2, 3], inclusive=inclusive, weights=weights)
    assert_close(
        roc.auc, [naive_auc(y, risk, weights, time, inclusive) for time in (4, 2, 3)], 1e-12
    )
    curve = roc.curve(3)
    assert_close(np.trapezoid(curve["tpr"], curve["fpr"]), roc.auc[3], 1e-12)
    nudged = [
        naive_auc(y, risk, weights * (1 + 1e-7 * row), 3, inclusive) for row in np.eye(len(y))
    ]
    influence = (np.array(nudged) - roc.auc[3]) / 1e-7
    # The influence function is the derivative only as the censored share of each risk set vanishes.
    assert roc.se[3] == pytest.approx(np.sqrt(len(y)) * influence.std(ddof=1), rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_concordance_counts_every_pair(seed):
    frame = load(f"random/{seed}")
    y, risk, w, g = (
        rs.Surv(frame.start, frame.stop, frame.event),
        frame.x0.round().to_numpy(),
        frame.share.to_numpy(),
        frame.g.to_numpy(),
    )
    time = y.stop[:, None]
    outlives = (y.start < time) & ((y.stop > time) | ((y.stop == time) & ~y.event))
    pairs = np.outer(w * y.event, w) * outlives * (g[:, None] == g)
    found = rs.concordance(y, risk, weights=w, strata=g)
    signs = np.sign(risk[:, None] - risk)
    assert_close(
        [found.concordant, found.tied_risk, found.discordant],
        [pairs[signs == s].sum() for s in (1, 0, -1)],
        1e-10,
    )


def test_a_stratified_model_is_judged_by_its_predicted_survival():
    frame = load("random/1")
    fit = rs.coxph("Surv(stop, event) ~ x0 + strata(a)", frame)
    y, survival = fit.y, fit.survfit(frame).at(2.1).to_numpy()[:, 0]
    assert_close(rs.time_roc(fit, times=2.1).auc, rs.time_roc(y, -survival, times=2.1).auc, 1e-12)
    ones = np.ones(len(y))
    weights = (y.event | (y.stop > 2.1)) / np.array(
        [uncensored_before(y, ones, min(stop, 2.1)) for stop in y.stop]
    )
    assert_close(
        rs.brier(fit, frame, times=2.1).score,
        [np.mean(weights * ((y.stop > 2.1) - survival) ** 2)],
        1e-12,
    )


def test_integrated_brier_score_and_the_end_of_follow_up():
    score = rs.brier(rs.coxph("Surv(ttr, relapse) ~ grp", load("smoking")), times=[10, 20, 50, 500])
    a, b, c, late = score.score
    assert np.isnan(late)
    assert_close(score.integrated, (10 * (a + b) / 2 + 30 * (b + c) / 2) / 40, 1e-14)


def test_new_rows_keep_the_training_status_codes():
    frame = load("response_coding")
    fit = rs.coxph("Surv(time, s12) ~ x", frame)
    with pytest.raises(rs.DataError, match="No pair"):
        rs.concordance(fit, frame[frame.s12 == 1])


def test_only_scores_for_the_same_rows_are_paired():
    frame = load("missing")
    one, other = (
        rs.time_roc(rs.coxph(f"Surv(time, status) ~ {terms}", frame), times=5)
        for terms in ("x + z", "g")
    )
    assert one.compare(one).iloc[0].tolist() == [0, 0, 1]
    with pytest.raises(rs.DataError, match="different rows"):
        one.compare(other)


def test_concordance_in_strata_that_the_model_has_not_seen():
    frame = load("random/1")
    fit = rs.coxph("Surv(stop, event) ~ x0 + strata(a)", frame)
    assert (
        rs.concordance(fit, frame.assign(a=frame.a + " (new)")).estimate
        == rs.concordance(fit).estimate
    )


def test_a_matrix_model_is_judged_on_a_pair():
    frame = load("random/1")
    x, y = frame[["x0", "x1"]].to_numpy(), rs.Surv(frame.stop, frame.event)
    by_formula = rs.brier(rs.coxph("Surv(stop, event) ~ x0 + x1", frame[:40]), frame[40:], times=2)
    assert_close(
        rs.brier(rs.coxph(x[:40], y[:40]), (x[40:], y[40:]), times=2).score, by_formula.score, 1e-12
    )
