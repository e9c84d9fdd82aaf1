"""adelie, given our grid and standardised columns. The second argument is its threads."""

import sys
import warnings

import adelie
import numpy as np
from scipy.linalg import block_diag

from exchange import serve
from kkt import group_roots, spreads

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


def _group_path(d):
    """On groups made orthonormal outside the time, so that its problem is ours."""
    _, family, _ = _problem(d)
    whiten = block_diag(*np.linalg.inv(group_roots(d))).T
    x, starts = (
        np.asfortranarray((d.x - d.x.mean(axis=0)) @ whiten),
        np.arange(0, d.p, d.group_size),
    )

    def read(state):
        return {"lambdas": state.lmdas, "coefs": whiten @ state.betas.toarray().T, "efron": True}

    return lambda: adelie.grpnet(x, family(), groups=starts, lmda_path=d.lambdas, **OPTIONS), read


def path(d):
    if d.group_size > 1:
        return _group_path(d)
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
    # It has no early stop, so where ours ends early it gets the whole default grid.
    count = 100 if d.early_stop else len(d.lambdas)
    grid = {"min_ratio": (d.lambdas[1] / d.lambdas[0]) ** (count - 1), "lmda_path_size": count}
    return lambda: adelie.cv_grpnet(
        x, family(), n_folds=10, seed=0, early_exit=True, **grid, **OPTIONS
    ), None


warnings.simplefilter("ignore")
serve({"path": path, "one_lambda": path, "cv": cv}, adelie.__version__)
