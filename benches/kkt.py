"""The optimality conditions of a path, from the definitions and apart from the engine."""

import numpy as np

#: MCP's default.
CONCAVITY = 3


def _sums(index, values, size=0):
    totals = np.zeros(max(size, index.max() + 1), values.dtype)
    np.add.at(totals, index, values)
    return totals


def _residuals(eta, start, stop, event, efron):
    """The gradient of one stratum's log-likelihood in eta."""
    times, deaths = np.unique(stop[event], return_counts=True)
    last = np.searchsorted(times, stop, side="right")
    first = (
        np.zeros(len(stop), int) if start is None else np.searchsorted(times, start, side="right")
    )
    # At the end of an MCP path, the risks span more than a double can hold.
    risk, size = np.exp((eta - eta.max()).astype(np.longdouble)), len(times) + 1
    at_risk = np.cumsum((_sums(last, risk, size) - _sums(first, risk, size))[::-1])[::-1][1:]
    dying = _sums(last[event], risk[event], size)[1:]
    group = np.repeat(np.arange(len(times)), deaths)
    share = efron * (np.arange(len(group)) - (np.cumsum(deaths) - deaths)[group]) / deaths[group]
    inverse = 1 / (at_risk[group] - share * dying[group])
    hazard = np.append(0, np.cumsum(_sums(group, inverse)))
    spared = np.append(0, _sums(group, share * inverse))
    return event - risk * (hazard[last] - hazard[first] - event * spared[last])


def spreads(x):
    mean = np.asarray(x.mean(axis=0)).ravel()
    return (
        np.sqrt(np.asarray(x.power(2).mean(axis=0)).ravel() - mean**2)
        if hasattr(x, "indptr")
        else x.std(axis=0)
    )


def group_roots(d):
    """By group: the Cholesky factor of its columns' covariance."""
    groups = np.split(d.x, d.p // d.group_size, axis=1)
    return np.array([np.linalg.cholesky(np.cov(group.T, bias=True)) for group in groups])


def _worst_of_groups(d, coefs, scores):
    """`scores` are over lambda. Each group is taken in its orthonormal coordinates."""
    roots, shape = group_roots(d), (-1, d.group_size, coefs.shape[1])
    theta = roots.transpose(0, 2, 1) @ coefs.reshape(shape)
    pull, weight = np.linalg.solve(roots, scores.reshape(shape)), np.sqrt(d.group_size)
    size = np.linalg.norm(theta, axis=1, keepdims=True)
    left = np.linalg.norm(pull - weight * theta / np.where(size > 0, size, 1), axis=1)
    return float((left - weight * (size[:, 0] == 0)).max(initial=0))


def worst_violation(d, lambdas, coefs, efron=True):
    """The largest violation over all columns and lambdas, divided by lambda."""
    coefs, lambdas, sd = np.asarray(coefs), np.asarray(lambdas), spreads(d.x)[:, None]
    etas = d.x @ coefs
    residuals = np.zeros_like(etas)
    strata = np.zeros(d.n) if d.stratum is None else d.stratum
    for rows in (np.flatnonzero(strata == stratum) for stratum in np.unique(strata)):
        start = None if d.start is None else d.start[rows]
        for k in range(len(lambdas)):
            residuals[rows, k] = _residuals(
                etas[rows, k], start, d.time[rows], d.event[rows] == 1, efron
            )
    scores = d.x.T @ residuals / d.n / lambdas
    if d.group_size > 1:
        return _worst_of_groups(d, coefs, scores)
    pull, slope = scores / sd - (1 - d.alpha) * coefs * sd, d.alpha
    if d.penalty == "mcp":
        slope = np.maximum(slope - np.abs(coefs) * sd * d.event.mean() / CONCAVITY / lambdas, 0)
    gaps = np.where(coefs == 0, np.abs(pull) - slope, np.abs(pull - slope * np.sign(coefs)))
    return float(gaps.max(initial=0))
