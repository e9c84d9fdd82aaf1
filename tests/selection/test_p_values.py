"""`step` by p-value."""

import numpy as np
import pytest

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close, quiet

SCOPE = "~ x0 + x1 + x2 + x3 + a + g + x0:a"


def by_hand(fit, direction, p_enter, p_remove):
    """The rule, through the tables that are checked against R."""
    steps = []
    while True:
        worst = rs.drop1(fit)["p"] if fit.terms and direction != "forward" else None
        best = rs.add1(fit, SCOPE)["p"] if len(fit.terms) < 7 and direction != "backward" else None
        if worst is not None and worst.max() > p_remove:
            steps.append((f"- {worst.idxmax()}", worst.max()))
        elif best is not None and best.min() < p_enter:
            steps.append((f"+ {best.idxmin()}", best.min()))
        else:
            return steps
        fit = fit.update(f"~ . {steps[-1][0]}")


@pytest.mark.parametrize("cluster", [None, "id"])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("seed", range(4))
def test_it_is_a_loop_over_drop1_and_add1(seed, direction, cluster):
    start = {"forward": "~ 1", "backward": SCOPE, "both": "~ x3 + g"}[direction]
    fit = rs.coxph(f"Surv(stop, event) {start}", random_frame(seed, 120), cluster=cluster)
    history = rs.step(fit, SCOPE, direction=direction, p_enter=0.2, p_remove=0.25).history[1:]
    steps, p = zip(*by_hand(fit, direction, 0.2, 0.25), strict=True)
    assert history["step"].tolist() == list(steps)
    assert_close(history["p"], p, 1e-5)


def test_the_limits_imply_the_direction(capsys):
    fit = rs.coxph("Surv(ttr, relapse) ~ gender", load("smoking"))
    assert rs.step(fit, "~ . + grp", p_enter=0.05).terms == ["gender", "grp"]
    assert rs.step(fit, "~ . + grp", p_remove=0.1).terms == []
    assert rs.step(fit, "~ . + grp", p_enter=0.05, direction="both", trace=True).terms == ["grp"]
    assert f"{rs.add1(fit, '~ . + grp').loc['grp', 'p']:.3g}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 2, "p_remove": 0.1}, "either by k"),
        ({"p_enter": 0.2, "p_remove": 0.1}, "above p_remove"),
        ({"p_enter": 0.1}, "needs a scope"),
        ({"p_enter": 0.1, "direction": "backward"}, "needs p_remove"),
        ({"p_remove": 5}, "p_remove"),
    ],
)
def test_rules_without_a_meaning(options, cause):
    with pytest.raises(rs.DataError, match=cause):
        rs.step(rs.coxph("Surv(ttr, relapse) ~ grp", load("smoking")), **options)


def test_validate_repeats_it():
    fit = rs.coxph("Surv(stop, event) ~ x0 + x2 + x3 + x5", random_frame(2, 300))
    with quiet():
        strict, loose = (rs.validate(rs.step(fit, p_remove=p), n_boot=40) for p in (1e-4, 0.9))
    assert "by p-value" in strict.procedure
    assert strict.inclusion["x0"] == 1
    assert np.mean(strict.inclusion[1:]) < 0.1 < 0.8 < np.mean(loose.inclusion[1:])
