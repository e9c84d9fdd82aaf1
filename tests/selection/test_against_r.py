import re

import numpy as np
import pytest

import riskset as rs
from helpers import assert_close, quiet
from reference import stored
from reference.agreement import fit_case

CASES = stored("selection")
#: A deviance is the difference of two log-likelihoods, and keeps their error however small it is.
SETTLED = 5e-7


def by_variables(labels):
    return [sorted(re.split("^([-+]) |:", label), key=str) for label in labels]


@pytest.mark.parametrize(("case", "answer"), CASES)
def test_step(case, answer):
    with quiet():
        chosen = rs.step(fit_case(case), case["scope"], direction=case["direction"], k=case["k"])
    assert by_variables(chosen.history["step"]) == by_variables(answer["steps"])
    assert_close(chosen.history[["df", "deviance", "aic"]], answer["history"], floor=SETTLED)
    assert list(chosen.coef.index) == answer["names"]


@pytest.mark.parametrize(("case", "answer"), CASES)
def test_single_term_tables(case, answer):
    fit = fit_case(case)
    found = {"drop1": rs.drop1(fit), "anova": rs.anova(fit)} if fit.terms else {}
    if answer["add1"]:
        found["add1"] = rs.add1(fit, case["scope"]["upper"])
    for name, table in found.items():
        expected = np.array(answer[name]["values"], float)
        assert by_variables(table.index) == by_variables(answer[name]["rows"])
        # With no degrees of freedom there is no test.
        expected[table["df"] == 0, -1] = np.nan
        assert_close(table.iloc[:, :-1], expected[:, :-1], floor=SETTLED)
        assert_close(table["p"], expected[:, -1])
