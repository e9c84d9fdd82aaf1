"""Fits that diverge, did not converge, or were chosen, do not pass for ordinary ones."""

import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text

import riskset as rs
from datasets import load
from helpers import quiet

SMOKING = "Surv(ttr, relapse) ~ grp + age + gender + yearsSmoking"


@pytest.mark.parametrize("robust", [False, True])
def test_a_diverging_coefficient_has_no_wald_test_or_interval(robust):
    with quiet():
        fit = rs.coxph("Surv(time, status) ~ .", load("separated"), robust=robust)
    assert fit.diverging == list(fit.coef.index)
    assert fit.tidy()[["p_value", "conf_low", "conf_high"]].isna().all(axis=None)
    assert fit.confint().isna().all(axis=None)
    assert fit.summary().tests.loc["wald"].isna()["p"]


@pytest.mark.parametrize("function", [rs.step, rs.best_subset, lambda fit: rs.compare(fit, fit)])
def test_an_unconverged_model_is_not_ranked(function):
    with quiet(), pytest.raises(rs.DataError, match="converge"):
        function(rs.coxph(SMOKING, load("smoking"), max_iter=1))


def test_validate_keeps_the_limit_on_iterations():
    with quiet(), pytest.raises(rs.DataError, match="converge"):
        rs.validate(rs.coxph(SMOKING, load("smoking"), max_iter=1), n_boot=10)


@pytest.mark.parametrize(
    "choose",
    [
        lambda frame: rs.step(rs.coxph(SMOKING, frame)),
        lambda frame: rs.best_subset(rs.coxph(SMOKING, frame)).best,
        lambda frame: rs.cv_coxnet(SMOKING, frame).at("min").refit(),
    ],
)
def test_every_view_of_a_chosen_model_says_so(choose):
    fit = choose(load("smoking"))
    drawn = " ".join(text.get_text() for text in fit.plot().figure.findobj(Text))
    plt.close("all")
    for view in (str(fit), str(fit.summary()), fit.tidy()["note"].iloc[0], drawn):
        assert "select" in view
    assert "note" not in rs.coxph(SMOKING, load("smoking")).tidy()
