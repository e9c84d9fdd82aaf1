"""Errors, limits, prediction state, and the places where we differ from R."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet

FRAME = load("formulas")


def fit(terms, frame=FRAME, **options):
    return rs.coxph(f"Surv(time, event) ~ {terms}", frame, **options)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("agee", "no column 'agee'. Did you mean 'age'"),
        ("lgo(w)", "cannot call lgo"),
        ("np.log(w)", "Did you mean 'log'"),
        ("x + + * z", r"Unexpected '\*' at position 27"),
        ("my var", "backticks"),
        ("log(w", "ends too soon"),
        ("`my var", "never closed"),
        ("I(k = 1)", "no argument 'k'"),
        ("I(k == c(1, 2))", "%in%"),
        ("I(xna - mean(xna))", "na.rm = TRUE"),
        ("I(1)", "one value for each row"),
        ("x^z", "whole number"),
        ("pspline(x)", r"Use ns\(\)"),
        ("__import__('os').system('true')", "Unexpected"),
        ("eval('1')", "cannot call eval"),
        ("(" * 200 + "x" + ")" * 200, "100 levels of nesting"),
        ("-" * 200 + "x", "100 levels of nesting"),
        ("(" + "+".join(f"v{j}" for j in range(40)) + ")^40", "250,000 terms"),
        ("*".join(f"v{j}" for j in range(40)), "250,000 terms"),
        (":".join(f"v{j}" for j in range(40)), "24 variables"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_formulas(terms, message):
    with pytest.raises(rs.FormulaError, match=message):
        fit(terms)


def test_a_syntax_error_points_at_its_position():
    with pytest.raises(rs.FormulaError) as caught:
        fit("x $ z")
    _, text, caret = str(caught.value).splitlines()
    assert text[caret.index("^")] == "$"


def test_oversized_designs_are_refused_before_they_are_built():
    with pytest.raises(rs.DataError, match="limits are 1,000,000 columns"):
        rs.coxnet("Surv(time, event) ~ factor(id):factor(big):factor(x)", FRAME)
    n = 200_000
    frame = pd.DataFrame({"time": np.arange(n), "event": 1, "code": np.arange(n)})
    with pytest.raises(rs.DataError, match="is it an identifier"):
        fit("factor(code)", frame)


def test_fifty_thousand_terms():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 50_000))).add_prefix("v")
    frame = pd.concat([x, FRAME[["time", "event"]].head(20)], axis=1)
    path = rs.coxnet("Surv(time, event) ~ " + " + ".join(x.columns), frame, n_lambda=3)
    assert path.coefs.equals(rs.coxnet("Surv(time, event) ~ .", frame, n_lambda=3).coefs)
    assert path.coefs.shape == (50_000, 3)


def test_names_and_levels_stay_text():
    name = "__import__('os').abort() `x`\\"
    frame = FRAME[["time", "event"]].assign(**{name: FRAME.a.replace("a2", "{1/0}")})
    model = fit(".", frame)
    assert model.update("~ .").coef.equals(model.coef)
    assert rs.coxph(model.update("~ .").formula, frame).coef.equals(model.coef)


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, 4) + bs(z, 4)",
        "poly(x, 3) + scale(z)",
        "I(x - mean(x)) + I(z / sd(z)) + I(w > quantile(w, 0.3))",
        "cut(age, 3) + as.numeric(factor(a)) + relevel(factor(k), ref = 2)",
        "factor(sex, labels = c('M', 'F')) + ordered(b) + interaction(g, h) + flag",
        "x:strata(g) + a * z",
    ],
)
def test_one_new_row_is_coded_as_in_training(terms):
    model = fit(terms)
    for row in (0, 17):
        assert_close(model.predict(FRAME.iloc[[row]]), model.predict().iloc[[row]], 1e-10)


def test_a_natural_spline_is_straight_beyond_its_boundary():
    lp = fit("ns(x, 3)").predict({"x": [10, 20, 30]})
    assert_close(lp[2] - lp[1], lp[1] - lp[0], 1e-10)


def test_prediction_needs_only_its_columns_in_their_kinds():
    model = fit("x + a + flag + cluster(id)", weights="w")
    row = {"x": 1.0, "a": "a2", "flag": True}
    assert np.isfinite(model.predict(row)).all()
    for column in row:
        assert model.predict({**row, column: np.nan}).isna().all()
    for column, value in (("x", "high"), ("a", 2), ("flag", 1), ("x", True)):
        with pytest.raises(rs.DataError, match=column):
            model.predict({**row, column: value})
    with pytest.raises(rs.DataError, match="infinite"):
        model.predict({**row, "x": np.inf})
    assert model.predict(FRAME.head(0)).empty


def test_a_level_that_no_fitted_row_had_is_unseen():
    with quiet():
        model = fit("factor(rare) + xna")
    with pytest.raises(rs.DataError, match="'a0', which the model has not seen"):
        model.predict({"rare": "a0", "xna": 1})


def test_a_dot_leaves_out_the_columns_with_other_roles():
    frame = FRAME[["time", "event", "x", "z", "w", "g", "id", "a"]]
    assert fit(". + strata(g) + offset(z)", frame, weights="w", cluster="id").terms == ["x", "a"]


def test_update_works_on_terms():
    model = fit("a * x + offset(z) + strata(g)")
    assert (
        model.update(". ~ . - a:x - offset(z) + I(w > 2)").formula
        == "Surv(time, event) ~ a + x + strata(g) + I(w > 2)"
    )
    assert model.update("Surv(stop, flag) ~ .").n_events == FRAME.flag.sum()
    assert fit("(age > 60) + x").update("~ .^2").terms == ["age > 60", "x", "age > 60:x"]


def test_deep_nesting_takes_linear_time():
    assert_close(fit("as.numeric(" * 90 + "x" + ")" * 90).coef, fit("x").coef, 1e-12)


def test_a_bare_comparison_survives_beside_strata():
    assert_close(fit("(z >= 1) * a + strata(g)").coef, fit("I(z >= 1) * a + strata(g)").coef, 1e-12)


def test_undefined_values_are_refused():
    with pytest.raises(rs.DataError, match=r"log\(z\) is undefined"):
        fit("log(z)")
