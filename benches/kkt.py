"""The optimality conditions of a path, from the definitions and apart from the engine."""

import numpy as np


def _residuals(eta, start, stop, event, efron):
    """The gradient of one stratum's log-likelihood in eta."""
    times, deaths = np.unique(stop[event], return_counts=True)
    last = np.searchsorted(times, stop, side="right")
    first = (
        np.zeros(len(stop), int) if start is None else np.searchsorted(times, start, side="right")
    )
    risk, size = np.exp(eta - eta.max()), len(times) + 1
    at_risk = np.cumsum((np.bincount(last, risk, size) - np.bincount(first, risk, size))[::-1])[
        ::-1
    ][1:]
    dying = np.bincount(last[event], risk[event], size)[1:]
    group = np.repeat(np.arange(len(times)), deaths)
    share = efron * (np.arange(len(group)) - (np.cumsum(deaths) - deaths)[group]) / deaths[group]
    inverse = 1 / (at_risk[group] - share * dying[group])
    hazard = np.append(0, np.cumsum(np.bincount(group, inverse)))
    spared = np.append(0, np.bincount(group, share * inverse))
    return event - risk * (hazard[last] - hazard[first] - event * spared[last])


def spreads(x):
    mean = np.asarray(x.mean(axis=0)).ravel()
    return (
        np.sqrt(np.asarray(x.power(2).mean(axis=0)).ravel() - mean**2)
        if hasattr(x, "indptr")
        else x.std(axis=0)
    )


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
    pull = d.x.T @ residuals / d.n / sd / lambdas - (1 - d.alpha) * coefs * sd
    return float(
        np.where(coefs == 0, np.abs(pull) - d.alpha, np.abs(pull - d.alpha * np.sign(coefs))).max(
            initial=0
        )
    )
