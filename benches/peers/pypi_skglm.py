"""skglm's MCP, given our grid and standardised columns, each lambda started from the last."""

import warnings

import numpy as np
import skglm
from skglm.datafits import Cox
from skglm.penalties import MCPenalty
from skglm.solvers import ProxNewton

from exchange import serve
from kkt import CONCAVITY, spreads


def path(d):
    sd, y = spreads(d.x), np.column_stack([d.time, d.event])
    x = np.asfortranarray((d.x - d.x.mean(axis=0)) / sd)

    def solve(lambdas):
        loss, coef, coefs = Cox(use_efron=True), np.zeros(d.p), []
        loss.initialize(x, y)
        for lam in lambdas:
            penalty = MCPenalty(lam, CONCAVITY / d.event.mean())
            coef = ProxNewton(fit_intercept=False).solve(x, y, loss, penalty, coef, x @ coef)[0]
            coefs.append(coef.copy())
        return np.transpose(coefs)

    # Numba compiles here, outside the time.
    solve(d.lambdas[:3])
    return lambda: solve(d.lambdas), lambda coefs: {
        "lambdas": d.lambdas,
        "coefs": coefs / sd[:, None],
    }


warnings.simplefilter("ignore")
serve({"path": path}, skglm.__version__)
