"""Independent checks, written from the definitions and sharing nothing with the engine."""

import warnings
from contextlib import contextmanager, suppress

import numpy as np
from hypothesis import HealthCheck, Phase, settings

import riskset as rs

OURS = (rs.DataError, rs.FormulaError)
seeded = settings(
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def attempt(call):
    """The result, which must print; or None for one of our errors."""
    with suppress(*OURS):
        result = call()
        str(result)
        return result


def assert_close(found, expected, tol=1e-6, *, floor=0.0):
    """Each element is within `tol` of its own size, however small it is.

    `floor` is an absolute allowance, for values that are zero up to rounding or that sit beside
    larger ones of the same unit. It is never for p-values, variances or standard errors.
    """
    assert floor <= tol
    expected = np.array(expected, float)
    found = np.asarray(found, float)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=tol, atol=floor)


def assert_digest(found, digest, tol=1e-6, *, floor=0.0):
    """Compare with R's sample of rows and its mean squares."""
    found = np.asarray(found, float).reshape(len(found), -1)
    assert len(found) == digest["n"]
    assert_close(found[digest["rows"]], digest["values"], tol, floor=floor)
    assert_close(
        np.mean(np.ma.masked_invalid(found) ** 2, axis=0).filled(np.nan), digest["squares"], tol
    )


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.RisksetWarning)
        yield


def naive_likelihood(eta, y, ties="efron", weights=None, strata=None):
    """The log partial likelihood and its gradient in eta, one risk set at a time."""
    n = len(eta)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    strata = np.zeros(n) if strata is None else np.asarray(strata)
    start = np.full(n, -np.inf) if y.start is None else y.start
    counted = y.event & (weights > 0)
    loglik, gradient = float(weights[counted] @ eta[counted]), weights * counted
    for stratum, time in sorted(set(zip(strata[counted], y.stop[counted], strict=True))):
        at_risk = (strata == stratum) & (start < time) & (y.stop >= time) & (weights > 0)
        dying = at_risk & counted & (y.stop == time)
        shift = eta[at_risk].max()
        risk = weights * np.exp(np.where(at_risk, eta - shift, -np.inf))
        for step in range(dying.sum()):
            share = risk * (1 - dying * (step / dying.sum() if ties == "efron" else 0))
            loglik -= weights[dying].mean() * (np.log(share.sum()) + shift)
            gradient = gradient - weights[dying].mean() * share / share.sum()
    return loglik, gradient
