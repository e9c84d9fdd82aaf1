"""How often the default tests reject a true null at 5%.

The tests use a few data sets; `python tests/simulations.py 2000` prints the rates from as many.
"""

import sys

import numpy as np
import pandas as pd

import riskset as rs

FORMULA = "Surv(time, event) ~ x + group"
DESIGNS = {
    "plain": {},
    "copies": {"cluster": "id"},
    "frailty": {"cluster": "id"},
    "weighted": {"weights": "w"},
    "ten clusters": {"cluster": "site"},
}


def null_frame(design, seed, n=200):
    """About 130 independent events, on which neither `x` nor the three-level `group` acts."""
    rng = np.random.default_rng([seed, list(DESIGNS).index(design)])
    subjects = pd.DataFrame(
        {
            "id": range(n),
            "site": np.arange(n) % 10,
            "x": rng.normal(size=n),
            "group": rng.choice(["a", "b", "c"], n),
            "w": 100 * rng.lognormal(sigma=0.4, size=n),
            "rate": rng.gamma(2, 0.5, n) if design == "frailty" else 1.0,
        }
    )
    if design == "frailty":
        subjects = subjects.loc[subjects.index.repeat(4)]
    failure, censoring = rng.exponential(1 / subjects.rate), rng.exponential(2, len(subjects))
    frame = subjects.assign(time=np.minimum(failure, censoring), event=failure < censoring)
    return frame.loc[frame.index.repeat(6 if design == "copies" else 1)].reset_index(drop=True)


def model_rates(design, n_sets, n=200):
    """The share rejected by each test, and the share in which `step` keeps `x`."""
    outcomes = []
    for seed in range(n_sets):
        fit = rs.coxph(FORMULA, null_frame(design, seed, n), **DESIGNS[design])
        p = {
            "printed": float(str(fit).partition("p=")[2].split()[0]),
            "anova": rs.anova(fit).loc["x", "p"],
            "drop1": rs.drop1(fit).loc["group", "p"],
            "cox_zph": rs.cox_zph(fit).table.loc["GLOBAL", "p"],
        }
        outcomes.append({name: value < 0.05 for name, value in p.items()})
        outcomes[-1]["step"] = "x" in rs.step(fit).terms
    return pd.DataFrame(outcomes).mean()


def null_screen(seed, carriers, n_features, is_clustered, n=2000, event_share=0.1):
    """Features that do nothing, each carried by so many subjects; a cluster is a pair of rows."""
    rng = np.random.default_rng([seed, carriers, is_clustered])
    size = 2 if is_clustered else 1
    subject = np.arange(n) // size
    age = rng.normal(size=n)
    rate = np.exp(0.5 * age) * (rng.gamma(2, 0.5, n)[subject] if is_clustered else 1)
    failure = rng.exponential(1 / rate)
    end = np.quantile(failure, event_share)
    frame = pd.DataFrame({"time": failure.clip(max=end), "event": failure < end, "age": age})
    features = np.zeros((n // size, n_features), np.int8)
    for column in features.T:
        column[rng.choice(len(column), carriers, replace=False)] = 1
    cluster = subject if is_clustered else None
    return rs.screen("Surv(time, event) ~ age", frame, features[subject], cluster=cluster)


def screen_rates(carriers, is_clustered, n_sets, n_features=100):
    """The shares of features under each level, and of data sets with any false discovery."""
    tables = [null_screen(seed, carriers, n_features, is_clustered) for seed in range(n_sets)]
    p = np.concatenate([table["p"] for table in tables])
    return pd.Series(
        {
            "p < 0.05": np.mean(p < 0.05),
            "p < 0.001": np.mean(p < 0.001),
            "any q < 0.05": np.mean([(table["q"] < 0.05).any() for table in tables]),
        }
    )


if __name__ == "__main__":
    count = int(sys.argv[1])
    print(pd.DataFrame({design: model_rates(design, count) for design in DESIGNS}).T)
    cases = [(carriers, pairs) for pairs in (False, True) for carriers in (5, 10, 20, 50, 400)]
    rates = pd.DataFrame({case: screen_rates(*case, count) for case in cases}).T
    print(rates.rename_axis(["carriers", "clustered"]))
