"""Any input gives an answer or one of our errors: never a panic or a silent NaN."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import riskset as rs
from datasets import load
from helpers import OURS, attempt, naive_likelihood, quiet, seeded
from riskset._formula.calls import FUNCTIONS

FRAME = load("random/1")
FORMULA = "Surv(stop, event) ~ x0 + a"
Y = rs.Surv(FRAME.stop, FRAME.event)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.coxph(FORMULA, FRAME.assign(event=0)), "no events"),
        (lambda: rs.coxph(FORMULA, FRAME.head(0)), "no rows"),
        (lambda: rs.coxph(FORMULA, FRAME.assign(x0=np.nan)), "missing values are in 'x0'"),
        (
            lambda: rs.coxph(FORMULA, FRAME.assign(x0=FRAME.x0.mask(FRAME.index == 4, np.inf))),
            r"x0 is infinite \(inf\) in row 4",
        ),
        (lambda: rs.coxph(FORMULA, FRAME.assign(stop=np.inf)), "time in row 0 is infinite"),
        (lambda: rs.coxph(FORMULA, FRAME, weights=-FRAME.share), "weight in row 0"),
        (lambda: rs.coxph(FORMULA, FRAME, weights=[1, 2]), "weights has 2 values"),
        (lambda: rs.coxph(FORMULA, FRAME, ties="exact"), "'efron', 'breslow'"),
        (lambda: rs.coxph(FORMULA, FRAME.to_numpy()), "needs a pandas or polars"),
        (lambda: rs.coxph("stop ~ x0", FRAME), r"Surv\(time, event\) on the left"),
        (lambda: rs.coxph("Surv(stop, stop, event) ~ x0", FRAME), "row 0 runs from"),
        (lambda: rs.coxph(np.ones((3, 1)), Y), "x has 3 rows"),
        (lambda: rs.coxph(FRAME[["a"]], Y), "use a formula for factors"),
        (lambda: rs.coxph(FRAME[["x0"]], FRAME.stop), "y must be a Surv"),
        (lambda: rs.Surv([1, 2], [1]), "differ in length"),
        (lambda: rs.Surv([2], [1], [1]), "start must come before"),
        (lambda: rs.coxnet(FORMULA, FRAME, alpha=2), "alpha must be"),
        (lambda: rs.coxnet(FORMULA, FRAME, lower_limits=0, upper_limits=0), "hold every"),
        (lambda: rs.coxnet(FORMULA, FRAME, alpha=0, max_nonzero=1), "Raise max_nonzero"),
        (lambda: rs.screen(FORMULA, FRAME, ["g"]), "is a factor"),
        (lambda: rs.coxnet(np.ones((len(Y), 2)), Y), "no penalised column varies"),
    ],
)
def test_the_cause_is_named(call, message):
    with pytest.raises(OURS, match=message):
        call()


@st.composite
def tiny_frames(draw):
    n = draw(st.integers(0, 9))

    def column(*values):
        return np.array(draw(st.lists(st.sampled_from(values), min_size=n, max_size=n)), float)

    scale = draw(st.sampled_from([1, 1, 1e-12, 1e12]))
    stop = column(-1, 0, 1, 1, 2, 3)
    columns = {
        "start": stop - column(0.5, 1, 5),
        "stop": stop,
        "event": column(1, 1, 0),
        "g": column(0, 0, 1),
    }
    columns |= {"x": scale * column(0, 1, 2, -3, 0.5, 1000), "z": column(0, 1, 1, 0, 2, np.nan)}
    return pd.DataFrame(
        columns
        | {
            "w": column(1, 1, 2, 0, draw(st.sampled_from([0.5, 1e-12, 1e12]))),
            "id": column(0, 1, 2, 3),
        }
    )


@settings(seeded, max_examples=250)
@given(
    tiny_frames(),
    st.booleans(),
    st.sampled_from(
        ["x", "x + z", "1", "x + strata(g)", "z + cluster(id)", "factor(z) + offset(g)"]
    ),
    st.booleans(),
)
def test_tiny_data_through_every_function(frame, is_interval, terms, is_weighted):
    formula = f"Surv({'start, ' * is_interval}stop, event) ~ {terms}"
    options = {"weights": "w" if is_weighted else None}
    with quiet():
        attempt(lambda: rs.survfit(formula, frame, **options).median())
        attempt(lambda: rs.survdiff(formula, frame))
        attempt(lambda: rs.screen(formula, frame, ["z", "x"], **options))
        attempt(lambda: rs.coxph_many(formula, frame, by="g", **options).tidy())
        attempt(
            lambda: rs.cv_coxnet(formula, frame, n_folds=2, n_lambda=5, **options).at("1se").refit()
        )
        if path := attempt(lambda: rs.coxnet(formula, frame, n_lambda=5, **options)):
            assert np.isfinite(path.coefs).all(axis=None)
            assert path.kkt.max() <= 1e-4
        if (fit := attempt(lambda: rs.coxph(formula, frame, **options))) is None:
            return
        assert list(fit.coef.index[fit.coef.isna()]) == fit.aliased
        rows = frame.loc[fit.x.index]
        weights, strata = rows.w if is_weighted else None, rows.g if "strata" in terms else None
        expected = naive_likelihood(
            fit.predict(reference="zero").dropna().to_numpy(), fit.y, "efron", weights, strata
        )[0]
        # Each term carries the rounding error of the predictor, which a diverging fit makes huge.
        slack = 1e-7 + 1e-15 * fit.predict(reference="zero").abs().max()
        assert fit.loglik == pytest.approx(
            expected, rel=1e-7, abs=slack * (rows.w.max() if is_weighted else 1)
        )
        assert fit.residuals().notna().sum() == fit.n
        assert fit.survfit(rows).at([0, 2], extend=True).stack().between(0, 1).sum() == 2 * fit.n
        for call in (
            rs.anova,
            rs.drop1,
            rs.step,
            rs.best_subset,
            rs.cox_zph,
            rs.concordance,
            rs.CoxFit.summary,
            rs.CoxFit.survfit,
            rs.CoxFit.basehaz,
        ):
            attempt(lambda call=call: call(fit))
        for kind in ("deviance", "dfbetas", "scaled_schoenfeld"):
            fit.residuals(kind)
        for kind in ("risk", "terms", "survival"):
            fit.predict(rows, type=kind, se=True)
        attempt(lambda: rs.time_roc(fit, times=[0, 1.5]))
        attempt(lambda: rs.brier(fit, times=[0, 1.5]))
        attempt(lambda: rs.validate(fit, n_boot=3))


def _calls():
    fit, path = rs.coxph(FORMULA, FRAME), rs.coxnet(FORMULA, FRAME)
    per_row, data = "ties weights strata offset subset n_jobs", {"formula": FORMULA, "data": FRAME}
    penalty = (
        "alpha lambdas n_lambda lambda_min_ratio standardize penalty_factor lower_limits "
        "upper_limits groups penalty concavity adaptive relax max_nonzero tol"
    )
    return [
        (rs.coxph, data, f"formula data {per_row} cluster robust init max_iter tol"),
        (rs.coxph, {"formula": FRAME[["x0"]], "data": Y}, "formula data"),
        (rs.coxnet, data, f"{penalty} progress cluster"),
        (
            rs.cv_coxnet,
            {**data, "n_lambda": 3},
            "alpha n_folds folds measure repeats seed cluster early_stop",
        ),
        (rs.Surv, {"time": [1, 2], "event": [1, 0]}, "time time2 event"),
        (rs.survfit, data, "formula data weights cluster robust"),
        (rs.survdiff, {**data, "formula": "Surv(stop, event) ~ a"}, "rho strata"),
        (rs.step, {"fit": fit}, "fit scope direction k"),
        (rs.best_subset, {"fit": fit}, "scope k n_best"),
        (rs.add1, {"fit": fit, "scope": "~ . + x1"}, "fit scope k"),
        (rs.drop1, {"fit": fit}, "scope"),
        (rs.validate, {"model": fit, "n_boot": 2}, "model n_boot seed executor n_jobs"),
        (rs.cox_zph, {"fit": fit}, "fit transform"),
        (
            rs.concordance,
            {"model": Y, "newdata": FRAME.x0},
            "model newdata method tau weights strata cluster offset",
        ),
        (rs.time_roc, {"model": fit, "times": 2}, "model newdata times strata offset"),
        (rs.brier, {"model": fit, "times": 2}, "model newdata times"),
        (rs.screen, {**data, "features": ["x1"]}, "formula data features"),
        (rs.coxph_many, {"formulas": FORMULA, "data": FRAME}, "formulas data by"),
        (fit.predict, {}, "newdata type reference strata offset"),
        (fit.survfit, {}, "newdata"),
        (fit.survfit().at, {}, "times"),
        (fit.confint, {}, "level"),
        (fit.residuals, {}, "type"),
        (fit.update, {}, "formula"),
        (path.at, {}, "lam budget"),
    ]


ODD_VALUES = [
    np.nan,
    np.inf,
    -1,
    0,
    1e300,
    10**30,
    "",
    "x y",
    [],
    [[1, 2], [3]],
    {"a": "b"},
    object(),
    1j,
    np.zeros((2, 2, 2)),
]
ODD_VALUES += [np.full(len(FRAME), value) for value in (np.nan, np.inf, -1e300, "?")]


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [(f, a, name) for f, a, names in _calls() for name in names.split()],
    ids=lambda v: v if isinstance(v, str) else getattr(v, "__name__", ""),
)
def test_odd_values_in_every_argument(function, arguments, name):
    with quiet():
        outcomes = [
            attempt(lambda value=value: function(**{**arguments, name: value}))
            for value in ODD_VALUES
        ]
    assert any(outcome is None for outcome in outcomes)


TOKENS = [
    "x0",
    "x1",
    "a",
    "g",
    "whole",
    "`x0`",
    "'p'",
    "1",
    "2",
    "0.5",
    "1e999",
    "TRUE",
    "NA",
    "NULL",
    ".",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"]
KEYWORDS = [
    "",
    "",
    "",
    "",
    "df=",
    "levels=",
    "labels=",
    "ref=",
    "knots=",
    "na.rm=",
    "degree=",
    "sep=",
]
expressions = st.recursive(
    st.sampled_from(TOKENS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!"]), inner),
        st.builds(
            "{}({})".format,
            st.sampled_from(sorted(FUNCTIONS)),
            st.lists(st.builds("{}{}".format, st.sampled_from(KEYWORDS), inner), max_size=3).map(
                ", ".join
            ),
        ),
    ),
    max_leaves=6,
)


@settings(seeded, max_examples=1000)
@given(expressions | st.text("x0a()`'\\~+-,=.%: #", max_size=12))
@example("cut(x1, x1)")
def test_fuzzed_formulas(terms):
    with quiet():
        fit = attempt(lambda: rs.coxph(f"Surv(stop, event) ~ {terms}", FRAME))
        if fit is not None:
            np.testing.assert_allclose(
                fit.predict(FRAME.loc[fit.x.index], reference="zero"),
                fit.predict(reference="zero").dropna(),
                1e-6,
                1e-6,
            )
