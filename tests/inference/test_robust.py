"""Tests and criteria of clustered and weighted fits."""

import numpy as np
import pytest
from scipy import stats

import riskset as rs
from datasets import load
from helpers import assert_close
from reference import stored
from simulations import FORMULA, null_frame


@pytest.mark.parametrize(("case", "answer"), stored("survey"))
def test_terms_against_the_survey_package(case, answer):
    design = {role: case.get(role) for role in ("weights", "cluster")}
    table = rs.drop1(rs.coxph(case["formula"], load(case["data"]), **design)).loc[case["terms"]]
    # Its variance has the factor G / (G - 1) for G clusters, which survival's has not.
    assert_close(table["chisq"] * (1 - 1 / answer["n_clusters"]), answer["chisq"])
    assert table["df"].tolist() == answer["df"]


def test_the_criteria_count_design_effects():
    fit = rs.coxph(FORMULA, frame := null_frame("weighted", 0), weights="w")
    unit = rs.coxph(FORMULA, frame, weights=frame.w / frame.w.mean())
    count = np.trace(np.linalg.solve(unit.naive_vcov, unit.vcov))
    assert_close(fit.aic, -2 * unit.loglik + 2 * count, 1e-9)
    assert_close(fit.bic, -2 * unit.loglik + np.log(fit.n_events) * count, 1e-9)


def findings(frame):
    fit = rs.coxph(FORMULA, frame, weights="w", robust=True)
    small = fit.update("~ x")
    tables = [rs.anova(fit), rs.anova(small, fit), rs.drop1(fit), rs.add1(small, "~ x + group")]
    tables += [rs.cox_zph(fit).table, fit.summary().tests]
    tables += [rs.screen(small.formula, frame, ["id"], weights="w", robust=True)]
    p = np.concatenate([fit.tidy()["p_value"], *(table["p"] for table in tables)])
    chosen = rs.step(fit)
    return p, chosen.history["aic"], (chosen.terms, rs.best_subset(fit).best.terms)


@pytest.mark.parametrize("factor", [1e-4, 0.01, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_the_scale_of_sampling_weights_changes_nothing(seed, factor):
    frame = null_frame("weighted", seed)
    found, expected = findings(frame.assign(w=frame.w * factor)), findings(frame)
    assert_close(found[0], expected[0])
    assert_close(found[1], expected[1])
    assert found[2] == expected[2]


def test_copies_of_a_subject_add_no_evidence():
    copied = null_frame("copies", 0)
    once, often = (
        rs.coxph(FORMULA, frame, cluster="id", ties="breslow")
        for frame in (copied.drop_duplicates(), copied)
    )
    for table in (rs.anova, rs.drop1, lambda fit: rs.cox_zph(fit, "identity").table):
        assert_close(table(often)["p"], table(once)["p"])


@pytest.mark.parametrize("function", [rs.anova, rs.drop1])
def test_the_choice_of_test(function):
    frame = null_frame("plain", 0)
    with pytest.raises(rs.DataError, match="robust"):
        function(rs.coxph(FORMULA, frame, robust=True), test="lr")
    fit = rs.coxph("Surv(time, event) ~ x", frame)
    assert_close(function(fit, test="wald").loc["x", "p"], fit.tidy()["p_value"].item())
    assert function(fit).equals(function(fit, test="lr"))


@pytest.mark.parametrize(
    "call",
    [
        rs.coxph,
        lambda *model, **options: rs.screen(*model, ["id"], **options),
        lambda *model, **options: rs.survfit("Surv(time, event) ~ group", model[1], **options),
    ],
)
def test_whole_weights_without_a_one_are_ambiguous(call):
    frame = null_frame("weighted", 0).assign(w=lambda d: d.w.round())
    with pytest.raises(rs.DataError, match=r"robust=False.*robust=True"):
        call(FORMULA, frame, weights="w")
    for robust in (True, False):
        call(FORMULA, frame, weights="w", robust=robust)
    call(FORMULA, frame.assign(w=1 + frame.index % 3), weights="w")


def test_few_clusters_are_referred_to_t():
    fit = rs.coxph("Surv(time, event) ~ x", null_frame("plain", 0), cluster="site")
    expected = 2 * stats.t.sf(abs(fit.coef["x"] / fit.se["x"]) * np.sqrt(9 / 10), 9)
    found = [
        table.loc[row, "p"]
        for table, row in [
            (rs.anova(fit), "x"),
            (rs.drop1(fit), "x"),
            (fit.summary().tests, "wald"),
        ]
    ]
    assert_close(found, [expected] * 3)
    assert "only 10 clusters" in str(fit)
