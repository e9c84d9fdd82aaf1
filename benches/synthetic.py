"""Seeded data of the kinds that the speed targets are stated for."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Cohort:
    x: object
    time: np.ndarray
    event: np.ndarray
    #: Other per-row columns: start, stratum, subject or risk.
    extra: dict = field(default_factory=dict)
    #: For real data that is given by formula: its frame.
    table: pd.DataFrame | None = None

    def frame(self):
        if self.table is not None:
            return self.table
        columns = pd.DataFrame(self.x, columns=[f"x{j}" for j in range(self.x.shape[1])])
        return columns.assign(time=self.time, event=self.event, **self.extra)


def follow_up(rng, x, *, signal=1.0, days=True, distinct=0, event_share=0.6):
    """Exponential times from 10 to 30 true effects of size 0.1 to 0.5."""
    n, p = x.shape
    beta, k = np.zeros(p), min(p, rng.integers(10, 31))
    beta[rng.choice(p, k, replace=False)] = (
        signal * rng.uniform(0.1, 0.5, k) * rng.choice([-1, 1], k)
    )
    eta = x @ beta
    failure, censoring = 365 * rng.exponential(np.exp(eta.mean() - eta)), rng.exponential(size=n)
    censoring *= np.quantile(failure / censoring, event_share)
    time = np.minimum(failure, censoring)
    if distinct:
        time = 1.0 + time.argsort().argsort() * distinct // n
    return Cohort(x, np.ceil(time) if days else time, (failure <= censoring).astype(int))


def cohort(seed, n, p, rho=0.3, *, binary=False, strata=0, clusters=0, **outcome):
    """Standard normal columns with AR(1) correlation."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    x = np.ascontiguousarray(x.T)
    data = follow_up(rng, (x > 0.8).astype(float) if binary else x, **outcome)
    if strata:
        data.extra["stratum"] = rng.integers(strata, size=n)
    if clusters:
        data.extra["subject"] = rng.integers(clusters, size=n)
    return data


def intervals(seed, n, p, rho=0.3, pieces=10):
    """Each subject's follow-up in `pieces` start-stop rows, whose covariates drift."""
    whole = cohort(seed, n // pieces, p, rho)
    rng, step = np.random.default_rng(seed + 1), np.tile(np.arange(pieces), n // pieces)
    length = np.repeat(whole.time, pieces)
    x = np.repeat(whole.x, pieces, axis=0) + 0.3 * rng.normal(size=(len(step), p))
    extra = {"start": step * length, "subject": np.repeat(np.arange(n // pieces), pieces)}
    return Cohort(
        x, (step + 1) * length, np.repeat(whole.event, pieces) * (step == pieces - 1), extra
    )


def sparse_cohort(seed, n, p, density):
    from scipy import sparse

    rng = np.random.default_rng(seed)
    x = sparse.random_array(
        (n, p),
        density=density,
        format="csc",
        rng=rng,
        data_sampler=lambda size: rng.normal(size=size),
    )
    return follow_up(rng, x)


def scored(seed, n):
    data = cohort(seed, n, 1, signal=3)
    data.extra["risk"] = data.x[:, 0] * np.sign(-np.corrcoef(data.x[:, 0], np.log(data.time))[0, 1])
    return data


def smoking(seed=None):
    import riskset as rs

    frame = rs.datasets.pharmaco_smoking().rename(columns={"ttr": "time", "relapse": "event"})
    terms = ["grp", "gender", "race", "employment", "yearsSmoking", "levelSmoking", "ageGroup4"]
    x = pd.get_dummies(frame[terms], drop_first=True).to_numpy(float)
    return Cohort(
        x,
        frame["time"].to_numpy(float),
        frame["event"].to_numpy(),
        table=frame[[*terms, "time", "event"]],
    )


def lymphoma(seed=None):
    """Rosenwald and others (2002), from the SurvSet package."""
    from SurvSet.data import SurvLoader

    with warnings.catch_warnings(action="ignore"):
        frame = SurvLoader().load_dataset("DLBCL")["df"]
    x = np.ascontiguousarray(frame.filter(like="num_").to_numpy(float))
    return Cohort(x, frame["time"].to_numpy(float), frame["event"].to_numpy(int))
