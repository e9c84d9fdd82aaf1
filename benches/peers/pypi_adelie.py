"""adelie, given our grid and standardised columns. The second argument is its threads."""

import sys
import warnings

import adelie
import numpy as np

from exchange import serve
from kkt import spreads

OPTIONS = {"intercept": False, "progress_bar": False, "n_threads": int(sys.argv[2])}


def _problem(d):
    sd = spreads(d.x)
    if hasattr(d.x, "indptr"):
        x = adelie.matrix.sparse(d.x.multiply(1 / sd).tocsc(), n_threads=OPTIONS["n_threads"])
    else:
        x = np.asfortranarray((d.x - d.x.mean(axis=0)) / sd)
    start = np.full(d.n, -1.0) if d.start is None else d.start
    strata = None if d.stratum is None else d.stratum.astype(int)
    return x, lambda: adelie.glm.cox(start, d.time, d.event, strata=strata), sd


def path(d):
    x, family, sd = _problem(d)

    def read(state):
        return {
            "lambdas": state.lmdas,
            "coefs": state.betas.toarray().T / sd[:, None],
            "efron": True,
        }

    return lambda: adelie.grpnet(x, family(), alpha=d.alpha, lmda_path=d.lambdas, **OPTIONS), read


def cv(d):
    x, family, _ = _problem(d)
    grid = {"min_ratio": d.lambdas[-1] / d.lambdas[0], "lmda_path_size": len(d.lambdas)}
    return lambda: adelie.cv_grpnet(
        x, family(), n_folds=10, seed=0, early_exit=True, **grid, **OPTIONS
    ), None


warnings.simplefilter("ignore")
serve({"path": path, "one_lambda": path, "cv": cv}, adelie.__version__)
