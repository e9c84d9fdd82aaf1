"""What each way of choosing terms finds of a known truth: python benches/selection.py [runs]"""

import sys
import warnings

import numpy as np
import pandas as pd

import riskset as rs

FORMULA = "Surv(time, event) ~ ."
#: Rows and columns.
SHAPES = {"wide": (200, 1000), "tall": (500, 25)}
EFFECTS = {"x0": 0.7, "x5": -0.6, "x10": 0.5, "x15": -0.4, "x20": 0.3}
CORRELATION = 0.5


def cohort(rng, n, p):
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = CORRELATION * x[:, j - 1] + np.sqrt(1 - CORRELATION**2) * x[:, j]
    frame = pd.DataFrame(x).add_prefix("x")
    failure = rng.exponential(np.exp(-frame[list(EFFECTS)] @ list(EFFECTS.values())))
    end = rng.exponential(3, n)
    return frame.assign(time=np.minimum(failure, end), event=failure < end)


def models(frame):
    cv, empty = rs.cv_coxnet(FORMULA, frame), rs.coxph("Surv(time, event) ~ 1", frame)
    scope = list(frame.columns[:-2])
    yield 'Lasso, "min"', cv.at("min")
    yield 'Lasso, "1se"', cv.at("1se")
    yield 'Lasso, "ebic"', rs.coxnet(FORMULA, frame).at("ebic")
    yield "Relaxed lasso", rs.cv_coxnet(FORMULA, frame, relax=True).at("min")
    yield "Adaptive lasso", rs.cv_coxnet(FORMULA, frame, adaptive=True).at("min")
    yield "MCP", rs.cv_coxnet(FORMULA, frame, penalty="mcp").at("min")
    yield "SCAD", rs.cv_coxnet(FORMULA, frame, penalty="scad").at("min")
    yield "Stability selection", rs.stability_selection(FORMULA, frame).refit()
    yield "Splicing", rs.best_subset(empty, scope, method="splicing", max_terms=12).best
    if len(scope) < len(frame):
        yield "step, AIC", rs.step(empty, scope)
        yield "step, BIC", rs.step(empty, scope, k="bic")
        yield "step, p < 0.05", rs.step(empty, scope, p_enter=0.05, p_remove=0.1)


def outcomes(n, p, runs):
    fresh = cohort(np.random.default_rng(p), 3000, p)
    for run in range(runs):
        for name, model in models(cohort(np.random.default_rng([run, p]), n, p)):
            chosen = set(model.coef.index[model.coef != 0])
            true = len(chosen & EFFECTS.keys())
            yield name, true, len(chosen) - true, rs.concordance(model, fresh).estimate


if __name__ == "__main__":
    warnings.simplefilter("ignore", rs.RisksetWarning)
    runs, columns = int(sys.argv[1]) if sys.argv[1:] else 50, ["method", "true", "false", "C"]
    tables = {
        shape: pd.DataFrame(outcomes(n, p, runs), columns=columns)
        .groupby("method", sort=False)
        .mean()
        for shape, (n, p) in SHAPES.items()
    }
    print(pd.concat(tables, axis=1).round(3).to_string())
