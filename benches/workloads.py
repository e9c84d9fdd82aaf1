"""What is timed, against whom, and the ratio that is aimed for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from synthetic import cohort, intervals, lymphoma, scored, smoking, sparse_cohort

FITTERS = ("pypi-survival", "r-survival")
PATHS = ("adelie", "scikit-survival", "glmnet-4", "glmnet-5")
GLMNETS = ("glmnet-4", "glmnet-5")
R = ("r-survival",)
WITH_FIT = ("summary", "martingale", "basehaz")
#: No peer has these. What is timed is a loop of ours around the peer's functions.
LOOPS = ("screen", "many", "validate", "best_subset")


@dataclass
class Workload:
    name: str
    #: A function of `ours.py` and of each peer's adapter.
    task: str
    #: From a seed to a `Cohort`.
    data: Callable
    #: The likely fastest first: the rest are cut off once they are clearly slower.
    peers: tuple
    target: float = 2
    options: dict = field(default_factory=dict)
    #: Part of `--quick`.
    quick: bool = False

    @property
    def request(self):
        path = {"alpha": 1, "penalty": "lasso", "group_size": 1, "grid": {}, "early_stop": False}
        return {"task": self.task, "uno": False, **path, **self.options}


def synthetic(n, p, rho=0.3, make=cohort, **options):
    return partial(make, n=n, p=p, rho=rho, **options)


def _features(size, data):
    """What follows a fit, at one size."""
    both = ("martingale", "score_residuals", "schoenfeld", "risk_scores", "predict", "basehaz")
    both += ("zph", "kaplan_meier", "survdiff")
    only_r = ("summary", "dfbeta", "expected", "curves", "survival_at_times", "update", "anova")
    only_r += (
        "concordance_on_new_rows",
        "drop1",
        "add1",
        "nested_anova",
        "compare",
        "save_and_load",
    )
    return [
        Workload(
            f"{'fit and ' * (task in WITH_FIT)}{task.replace('_', ' ')}, {size}",
            task,
            data,
            FITTERS if task in both else R,
        )
        for task in (*both, *only_r)
    ]


SMALL = synthetic(200, 5)
TALL, WIDE = synthetic(100_000, 20), synthetic(50_000, 100, 0.5)
WORKLOADS = [
    Workload("coxph, smoking data", "formula", smoking, FITTERS, quick=True),
    Workload("coxph, 100,000 x 20", "coxph", TALL, (*FITTERS, "lifelines"), 6, quick=True),
    Workload("coxph, 1,000,000 x 20", "coxph", synthetic(1_000_000, 20), FITTERS, 8),
    Workload("coxph, 50,000 x 200", "coxph", synthetic(50_000, 200), (*FITTERS, "lifelines"), 20),
    Workload("step, smoking data", "step", smoking, R, 8, quick=True),
    Workload("step, 10,000 x 30", "step", synthetic(10_000, 30), R, 50),
    Workload("lasso, lymphoma", "path", lymphoma, PATHS, 5, quick=True),
    Workload("lasso, 500 x 20,000", "path", synthetic(500, 20_000, 0.5), PATHS, 4),
    Workload("lasso, 2,000 x 1,000", "path", synthetic(2000, 1000, 0.5), PATHS),
    Workload("lasso, 50,000 x 100", "path", WIDE, PATHS, 3, quick=True),
    Workload("ridge, lymphoma", "path", lymphoma, GLMNETS, 3, {"alpha": 0}, quick=True),
    Workload("elastic net 0.5, lymphoma", "path", lymphoma, PATHS, 3, {"alpha": 0.5}),
    Workload("10-fold CV, lymphoma", "cv", lymphoma, ("adelie", *GLMNETS), 8),
    Workload("10-fold CV, 50,000 x 100", "cv", WIDE, ("adelie", *GLMNETS), 8),
    Workload("concordance, 1,000,000", "concordance", partial(scored, n=1_000_000), FITTERS, 8),
    Workload(
        "time_roc, 100,000 x 100 times",
        "time_roc",
        partial(scored, n=100_000),
        ("scikit-survival",),
        20,
        quick=True,
    ),
    Workload("screen, 7,399 genes", "screen", lymphoma, FITTERS, 10, quick=True),
    Workload("validate of step, smoking data", "validate", smoking, R, 20),
    Workload(
        "coxph_many, 1,000 groups",
        "many",
        synthetic(100_000, 3, clusters=1000),
        FITTERS,
        5,
        quick=True,
    ),
    Workload("best_subset, 1,000 x 10", "best_subset", synthetic(1000, 10), R),
    Workload(
        "Uno's concordance, 100,000",
        "concordance",
        partial(scored, n=100_000),
        FITTERS,
        options={"uno": True},
    ),
    Workload("concordance, 200", "concordance", partial(scored, n=200), FITTERS),
    Workload("time_roc, 500 x 100 times", "time_roc", partial(scored, n=500), ("scikit-survival",)),
    Workload("brier, 20,000 x 100 times", "brier", synthetic(20_000, 5), R),
    Workload("brier, 200 x 100 times", "brier", SMALL, R),
    Workload("coxph, 200 x 5", "coxph", SMALL, FITTERS),
    Workload("coxph by formula, 200 x 5", "formula", SMALL, FITTERS),
    Workload("coxph, no ties", "coxph", synthetic(100_000, 20, days=False), FITTERS),
    Workload("coxph, ten distinct times", "coxph", synthetic(100_000, 20, distinct=10), FITTERS),
    Workload("coxph, 1% events", "coxph", synthetic(100_000, 20, event_share=0.01), FITTERS),
    Workload("coxph, 10,000 strata", "coxph", synthetic(100_000, 20, strata=10_000), FITTERS),
    Workload("coxph, start-stop", "coxph", synthetic(100_000, 20, make=intervals), FITTERS),
    Workload("coxph, binary columns", "coxph", synthetic(100_000, 20, binary=True), FITTERS),
    Workload("coxph, correlation 0.9", "coxph", synthetic(100_000, 20, 0.9), FITTERS),
    Workload("coxph, strong signal", "coxph", synthetic(100_000, 20, signal=4), FITTERS),
    Workload(
        "robust fit, 50,000 clusters", "robust", synthetic(100_000, 20, clusters=50_000), FITTERS
    ),
    Workload(
        "10-fold CV with early stop (less work), lymphoma",
        "cv",
        lymphoma,
        ("adelie",),
        50,
        {"early_stop": True},
    ),
    Workload(
        "group lasso, 5,000 x 200 in fives",
        "path",
        synthetic(5000, 200, 0.5),
        ("adelie",),
        6,
        {"group_size": 5, "grid": {"lambda_min_ratio": 0.01}},
    ),
    Workload(
        "MCP, 500 x 5,000",
        "path",
        synthetic(500, 5000, 0.5),
        ("skglm",),
        100,
        {"penalty": "mcp", "grid": {"n_lambda": 50, "lambda_min_ratio": 0.25}},
    ),
    Workload(
        "splicing, 500 x 5,000",
        "splicing",
        synthetic(500, 5000, 0.5),
        ("abess",),
        30,
        {"max_terms": 20},
    ),
    Workload("elastic net 0.1, lymphoma", "path", lymphoma, PATHS, options={"alpha": 0.1}),
    Workload(
        "ridge, 5,000 x 200", "path", synthetic(5000, 200, 0.5), GLMNETS, options={"alpha": 0}
    ),
    Workload("lasso, 200 x 10", "path", synthetic(200, 10, 0.5), PATHS),
    Workload("lasso, correlation 0.9", "path", synthetic(1000, 2000, 0.9), PATHS),
    Workload("lasso, no ties", "path", synthetic(50_000, 100, 0.5, days=False), PATHS),
    Workload(
        "lasso, 50 strata", "path", synthetic(10_000, 200, 0.5, strata=50), ("adelie", *GLMNETS)
    ),
    Workload(
        "lasso, start-stop",
        "path",
        synthetic(20_000, 100, 0.5, make=intervals),
        ("adelie", *GLMNETS),
    ),
    Workload(
        "lasso, sparse 100,000 x 10,000",
        "path",
        partial(sparse_cohort, n=100_000, p=10_000, density=0.005),
        ("adelie", *GLMNETS),
    ),
    Workload("10-fold CV, 200 x 10", "cv", synthetic(200, 10, 0.5), ("adelie", *GLMNETS)),
    Workload("robust fit, 200 x 5", "robust", synthetic(200, 5, clusters=50), FITTERS),
    Workload("screen, 200 x 50", "screen", synthetic(200, 50), FITTERS),
    Workload("screen, 20,000 x 200", "screen", synthetic(20_000, 200), FITTERS),
    Workload("coxph_many, 4 groups of 50", "many", synthetic(200, 3, clusters=4), FITTERS),
    Workload("best_subset, 200 x 5", "best_subset", SMALL, R),
    Workload("validate of step, 1,000 x 5", "validate", synthetic(1000, 5), R),
    *(
        Workload(f"{name}, {size}", task, data, peers)
        for size, data in (
            ("200 x 10", synthetic(200, 10, 0.5)),
            ("10,000 x 200", synthetic(10_000, 200, 0.5)),
        )
        for name, task, peers in (
            ("lasso at one lambda", "one_lambda", PATHS),
            ("path.at and predict", "off_grid", GLMNETS),
            ("CV by concordance", "cv_by_concordance", GLMNETS),
        )
    ),
    Workload("lasso at one lambda, lymphoma", "one_lambda", lymphoma, PATHS),
    *_features("100,000 x 20", TALL),
    *(
        w
        for w in _features("10,000 strata", synthetic(100_000, 20, strata=10_000))
        if w.task in ("martingale", "score_residuals", "basehaz", "zph", "survdiff")
    ),
    *_features("200 x 5", SMALL),
]
