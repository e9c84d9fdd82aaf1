"""The optimality conditions of every penalty, from their definitions and apart from the engine."""

import numpy as np

from helpers import naive_likelihood


def _slope(size, kink, events, penalty, concavity):
    """The derivative of the penalty at a block of this size."""
    if penalty == "mcp":
        return np.maximum(kink - size * events / (concavity or 3), 0)
    if penalty == "scad":
        concavity = concavity or 3.7
        return np.clip((concavity * kink - size * events) / (concavity - 1), 0, kink)
    return kink


def _orthonormal(columns, shares, standardize):
    """Maps from a group's coefficients, and from its gradient, to the coordinates penalised."""
    if not standardize:
        return np.eye(columns.shape[1]), np.eye(columns.shape[1])
    sd = np.sqrt(shares @ columns**2)
    _, values, axes = np.linalg.svd(np.sqrt(shares)[:, None] * columns / sd, full_matrices=False)
    values, axes = values[values > 1e-7, None], axes[values > 1e-7]
    return values * axes * sd, axes / sd / values


def rescaled(penalty_factor, p):
    factor = np.ones(p) if penalty_factor is None else np.array(penalty_factor, float)
    return factor / np.where(np.isinf(factor), 1, factor).mean()


def kkt_violation(
    x,
    y,
    coef,
    lam,
    *,
    alpha=1.0,
    ties="efron",
    weights=None,
    strata=None,
    offset=0.0,
    standardize=True,
    penalty_factor=None,
    lower_limits=-np.inf,
    upper_limits=np.inf,
    groups=None,
    penalty="lasso",
    concavity=None,
    final_factor=None,
):
    """The largest violation over lambda. `final_factor` is taken as it is, without rescaling."""
    coef, w = np.asarray(coef), np.ones(len(x)) if weights is None else np.asarray(weights, float)
    assert np.all((lower_limits <= coef) & (coef <= upper_limits))
    shares = w / w.sum()
    centred, events = x - shares @ x, shares @ y.event
    varies = np.ptp(x[w > 0], axis=0) > 0
    scale = np.where(varies & standardize, np.sqrt(shares @ centred**2), 1.0)
    factor = rescaled(penalty_factor, len(coef)) if final_factor is None else final_factor
    allowed = varies & np.isfinite(factor)
    assert not coef[~allowed].any()
    factor = np.where(allowed, factor, 1)
    gradient = -naive_likelihood(centred @ coef + offset, y, ties, w, strata)[1] @ centred / w.sum()

    smooth = gradient / scale + lam * (1 - alpha) * factor * coef * scale
    kink = _slope(np.abs(coef) * scale, lam * alpha * factor, events, penalty, concavity)
    gain_up = np.where(coef < upper_limits, -(smooth + np.where(coef >= 0, kink, -kink)), 0)
    gain_down = np.where(coef > lower_limits, smooth + np.where(coef > 0, kink, -kink), 0)
    violations = np.maximum(gain_up, gain_down)

    for label in [] if groups is None else np.unique(groups):
        own = np.flatnonzero((groups == label) & allowed & (factor > 0))
        if len(own) > 1:
            for_coef, for_gradient = _orthonormal(centred[:, own], shares, standardize)
            theta, pull, f = for_coef @ coef[own], for_gradient @ gradient[own], factor[own[0]]
            size = np.linalg.norm(theta)
            kink = _slope(size, lam * alpha * f * np.sqrt(len(theta)), events, penalty, concavity)
            violations[own] = (
                np.linalg.norm(pull + (lam * (1 - alpha) * f + kink / size) * theta)
                if size
                else np.linalg.norm(pull) - kink
            )
    return violations[allowed].max(initial=0) / lam


def worst_violation(path, x, y, **options):
    coefs = path.coefs
    return max(
        kkt_violation(x, y, coefs.iloc[:, k], lam, **options) for k, lam in enumerate(path.lambdas)
    )
