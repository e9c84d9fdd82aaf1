"""Problems for the tests of penalised paths."""

import numpy as np
from scipy import sparse

import riskset as rs
from datasets import load, random_frame

EXPRESSION_SETS = ["AML_Bull", "DBCD", "MCLcleaned", "NSBCD", "vdv"]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(seed, rng.integers(25, 90))
    n, p = len(frame), rng.choice([1, 3, 12, 40, 160])
    x = rng.normal(size=(n, p)) + rng.choice([0, 2]) * rng.normal(size=(n, 1))
    x[:, 0] += frame.x0
    x *= rng.uniform(size=(n, p)) < rng.choice([0.3, 1, 1])
    if p > 3:
        x[:, 1:4] = np.column_stack([x[:, 0], np.full(n, 7.0), x[:, 4] - x[:, 5]])
    x *= 10.0 ** rng.uniform(-1, 1, p)

    def maybe(value):
        return value if rng.uniform() < 0.35 else None

    factors = np.append(1, rng.choice([0.5, 1, 3, np.inf], p - 1))
    factors[6:8] = 0
    options = {
        "alpha": rng.choice([0, 0.05, 0.5, 1, 1]),
        "ties": rng.choice(["efron", "breslow"]),
        "standardize": maybe(False),
        "weights": maybe(frame.share.to_numpy() * (frame.index % 9 > 0)),
        "strata": maybe(frame.g.to_numpy()),
        "offset": maybe(frame.off.to_numpy()),
        "penalty_factor": maybe(factors),
        "lower_limits": maybe(rng.choice([-np.inf, -0.1, 0], p)),
        "upper_limits": maybe(rng.choice([np.inf, 0.2], p)),
    }
    y = maybe(rs.Surv(frame.start - 2, frame.stop - 2, frame.event)) or rs.Surv(
        frame.stop - 2, frame.event
    )
    return x, y, {name: value for name, value in options.items() if value is not None}


def genes(name):
    frame = load(f"survset/{name}")
    return frame.filter(like="num_").to_numpy(), rs.Surv(frame.time, frame.event)


def grouped_problem(seed):
    """The same with random groups, which hold equal, constant and dependent columns."""
    x, y, options = random_problem(seed)
    rng, p = np.random.default_rng(seed + 1), x.shape[1]
    groups = rng.integers(max(1, p // rng.choice([2, 5, 30])), size=p)
    options = {name: value for name, value in options.items() if not name.endswith("limits")}
    if "penalty_factor" in options:
        factors = rng.choice([0.5, 1, 3], p)[groups]
        options["penalty_factor"] = np.where(np.isinf(options["penalty_factor"]), np.inf, factors)
    return x, y, {**options, "groups": groups}


def stored_as(x, seed):
    return [np.asarray, np.asarray, sparse.csc_array, sparse.csr_matrix][seed % 4](x)
