"""What agreeing with one of R's answers means."""

import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, assert_digest, quiet

CURVE_COLUMNS = ["time", "n_risk", "n_event", "n_censor", "estimate", "conf_low", "conf_high"]


def fit_case(case):
    with quiet():
        return rs.coxph(
            case["formula"],
            load(case["data"]),
            ties=case.get("ties", "efron"),
            weights=case.get("weights"),
        )


def check_formula(case, answer):
    # These two have an obvious meaning, so they work here though R refuses them.
    is_allowed = case["formula"].endswith(('relevel(a, ref = "a2")', "poly(xna, 2)"))
    if ("refused" in answer and not is_allowed) or "*cluster" in case["formula"]:
        with pytest.raises((rs.FormulaError, rs.DataError)):
            fit_case(case)
        return
    fit = fit_case(case)
    if is_allowed:
        assert fit.df == 2
        return
    assert (fit.n, fit.n_events, list(fit.coef.index)) == (
        answer["n"],
        answer["n_events"],
        answer["names"],
    )
    assert_close(fit.loglik, answer["loglik"], 1e-8)
    # An infinite coefficient is wherever the iterations stopped.
    if not fit.diverging:
        assert_close(fit.coef, answer["coef"])


def check_cox(case, answer):
    fit, frame = fit_case(case), load(case["data"])
    assert (fit.n, list(fit.coef.index)) == (answer["n"], answer["names"])
    assert_close(fit.coef, answer["coef"])
    assert_close(fit.vcov.fillna(0), answer["vcov"])
    assert_close(fit.naive_vcov.fillna(0), answer["naive"])
    assert_close([fit.loglik_null, fit.loglik, fit.bic], [*answer["loglik"], answer["bic"]], 1e-9)
    summary = fit.summary()
    tests = [answer[name] for name in ("wald", "score", "robust_score") if answer[name] is not None]
    # R's robust score test leaves the offset out; test_closed_forms.py checks ours.
    tests = tests[:2] if "offset" in case["formula"] else tests
    assert_close(summary.tests["chisq"].iloc[1 : 1 + len(tests)], tests)
    assert_close([summary.concordance.estimate, summary.concordance.se], answer["concordance"])
    _check_residuals(fit, answer)
    new = frame.iloc[answer["new_rows"]]
    _check_predictions(fit, None, answer["fitted"])
    _check_predictions(fit, new, answer["new"])
    assert_digest(fit.survfit(new[:1]).tidy()[CURVE_COLUMNS], answer["curve"])
    assert_digest(fit.survfit().tidy()[CURVE_COLUMNS], answer["reference_curve"])
    assert_digest(fit.basehaz(centered=False)[["hazard", "time"]], answer["basehaz"])
    for transform, table in answer["zph"].items():
        assert_close(rs.cox_zph(fit, transform).table.query("df > 0"), table)


def _check_residuals(fit, answer):
    for kind, digest in answer["residuals"].items():
        found = fit.residuals({"scaledsch": "scaled_schoenfeld"}.get(kind, kind))
        assert_digest(found.dropna(how="all"), digest)


def _check_predictions(fit, new, answer):
    linear = fit.predict(new, se=True).dropna()
    assert_digest(linear["fit"], answer["lp"])
    assert_digest(linear["se"], answer["lp_se"])
    assert_digest(fit.predict(new, type="terms", se=True).dropna(), answer["terms"])
    # R is wrong for new rows with an offset or an alias, and in the error for start-stop rows.
    # Those are
    # checked in test_closed_forms.py.
    if new is None or not ("offset" in fit.formula or fit.aliased):
        expected = fit.predict(new, type="expected", se=True).dropna()
        assert_digest(expected["fit"], answer["expected"])
        if fit.y.start is None:
            assert_digest(expected["se"], answer["expected_se"])
