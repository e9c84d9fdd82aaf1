"""scikit-survival. Its path gets our grid, and columns that are standardised already."""

from importlib.metadata import version

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.util import Surv

from exchange import serve


def path(d):
    sd, y = d.x.std(axis=0), Surv.from_arrays(d.event == 1, d.time)
    x = np.asfortranarray((d.x - d.x.mean(axis=0)) / sd)
    model = CoxnetSurvivalAnalysis(alphas=d.lambdas, l1_ratio=float(d.alpha))
    return lambda: model.fit(x, y), lambda fit: {
        "lambdas": fit.alphas_,
        "coefs": fit.coef_ / sd[:, None],
        "efron": False,
    }


def time_roc(d):
    y, times = (
        Surv.from_arrays(d.event == 1, d.time),
        np.quantile(d.time, np.linspace(0.05, 0.9, 100)) + 0.5,
    )
    return lambda: cumulative_dynamic_auc(y, y, d.risk, times)[0], None


serve({"path": path, "one_lambda": path, "time_roc": time_roc}, version("scikit-survival"))
