"""What agreeing with one of R's answers means."""

import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, assert_digest, quiet

CURVE_COLUMNS = ["time", "n_risk", "n_event", "n_censor", "estimate", "conf_low", "conf_high"]
#: A residual or a linear predictor can fall near zero, and keeps the error of the coefficients.
NEAR_ZERO = 1e-7


def fit_case(case, **options):
    with quiet():
        return rs.coxph(
            case["formula"],
            load(case["data"]),
            ties=case.get("ties", "efron"),
            weights=case.get("weights"),
            **options,
        )


def check_formula(case, answer):
    # These two have an obvious meaning, so they work here though R refuses them.
    is_allowed = case["formula"].endswith(('relevel(a, ref = "a2")', "poly(xna, 2)"))
    if ("refused" in answer and not is_allowed) or "*cluster" in case["formula"]:
        with pytest.raises((rs.FormulaError, rs.DataError)):
            fit_case(case)
        return
    # R drops the rows where a logarithm is undefined; here the user has to.
    fit = fit_case(case, subset="z > 0" if case["formula"].endswith("~ log(z)") else None)
    if is_allowed:
        assert fit.df == 2
        return
    if case["formula"].endswith("~ factor(rare) + xna"):
        # The first level has no complete row. R keeps it as the reference and aliases the last.
        assert_close(fit.loglik, answer["loglik"], 1e-8)
        assert list(fit.coef.index) == answer["names"][1:]
        *levels, slope = np.nan_to_num(np.array(answer["coef"], float))
        _check_coefficients(fit, [*(levels[1:] - levels[0]), slope])
        return
    assert (fit.n, fit.n_events, list(fit.coef.index)) == (
        answer["n"],
        answer["n_events"],
        answer["names"],
    )
    assert_close(fit.loglik, answer["loglik"], 1e-8)
    # An infinite coefficient is wherever the iterations stopped.
    if not fit.diverging:
        _check_coefficients(fit, answer["coef"])


def check_cox(case, answer):
    fit, frame = fit_case(case), load(case["data"])
    assert (fit.n, list(fit.coef.index)) == (answer["n"], answer["names"])
    _check_coefficients(fit, answer["coef"])
    _check_covariance(fit.vcov, answer["vcov"])
    _check_covariance(fit.naive_vcov, answer["naive"])
    assert_close([fit.loglik_null, fit.loglik], answer["loglik"], 1e-9)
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
    # R's BIC and cox.zph take no notice of a robust variance.
    naive = fit_case(case, robust=False)
    assert_close(naive.bic, answer["bic"], 1e-9)
    for transform, table in answer["zph"].items():
        assert_close(rs.cox_zph(naive, transform).table.query("df > 0"), table)


def _check_coefficients(fit, expected):
    """One near zero has converged to a share of its standard error, not of itself."""
    unit = np.fmin(fit.se.to_numpy(), 1)
    assert_close(fit.coef / unit, np.array(expected, float) / unit, floor=1e-6)


def _check_covariance(found, expected):
    """A covariance near zero is judged beside the variances of its two columns."""
    found, expected = found.fillna(0).to_numpy(), np.array(expected, float)
    assert_close(np.diag(found), np.diag(expected))
    se = np.sqrt(np.diag(expected)).clip(1e-100, 1)
    assert_close(found / np.outer(se, se), expected / np.outer(se, se), floor=1e-6)


def _check_residuals(fit, answer):
    for kind, digest in answer["residuals"].items():
        found = fit.residuals({"scaledsch": "scaled_schoenfeld"}.get(kind, kind))
        assert_digest(found.dropna(how="all"), digest, floor=NEAR_ZERO)


def _check_predictions(fit, new, answer):
    linear = fit.predict(new, se=True).dropna()
    assert_digest(linear["fit"], answer["lp"], floor=NEAR_ZERO)
    assert_digest(linear["se"], answer["lp_se"])
    terms, digest = fit.predict(new, type="terms", se=True).dropna(), answer["terms"]
    assert_digest(terms, digest, floor=NEAR_ZERO)
    # The second half of the columns are standard errors, which get no floor.
    errors = np.s_[:, terms.shape[1] // 2 :]
    assert_close(terms.to_numpy()[digest["rows"]][errors], np.array(digest["values"])[errors])
    # R is wrong for new rows with an offset or an alias, and in the error for start-stop rows.
    # Those are checked in test_closed_forms.py.
    if new is None or not ("offset" in fit.formula or fit.aliased):
        expected = fit.predict(new, type="expected", se=True).dropna()
        assert_digest(expected["fit"], answer["expected"])
        if fit.y.start is None:
            assert_digest(expected["se"], answer["expected_se"])
