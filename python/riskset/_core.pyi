"""The Rust engine. Rows are in the caller's order, and columns are known by position."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict, final

from ._types import Array, Bools, Floats, Ints

__version__: str
LARGEST_VALUE: float
MAX_ITER: int
MOST_COEFFICIENTS: int
MOST_FREE_TERMS: int
SCREEN_STATUSES: list[str]
TIME_ROUNDING: float
TOL: float
SATURATED: float

#: Start times, stop times, events, stratum codes and weights.
_Outcome: TypeAlias = tuple[Floats | None, Floats, Bools, Ints | None, Floats | None]
#: Columns and their coefficients.
_Model: TypeAlias = tuple[Sequence[int], Sequence[float] | Floats]
#: By split and fold: the held-out weight, and the score at each lambda.
#: By lambda: the mean score and its standard error.
_Curve: TypeAlias = tuple[list[float], list[float]]
#: The log-likelihood, rank, degrees of freedom and coefficients; converged; diverges.
_Candidate: TypeAlias = tuple[float, int, float, list[float], bool, bool]
_Progress: TypeAlias = Callable[[int, int], None] | None

class NewtonResult(TypedDict):
    coef: Floats
    covariance: Floats
    #: With clusters: the robust covariance, and the sum of the design effects.
    robust: tuple[Floats, float] | None
    loglik: float
    null_loglik: float
    score_test: float
    iterations: int
    converged: bool
    aliased: list[bool]
    diverging: list[bool]

class PathResult(TypedDict):
    lambdas: Floats
    loglik: Floats
    dev_ratio: Floats
    kkt: Floats
    coefs: list[tuple[Ints, Floats]]
    diverging: list[int]
    stop_reason: str

class _LifeTable(TypedDict):
    ends: Ints
    time: Floats
    at_risk: Floats
    events: Floats
    censored: Floats
    survival: Floats
    greenwood: Floats

class _Baseline(TypedDict):
    level: float
    ends: Ints
    time: Floats
    last_time: Floats
    log_hazard: Floats
    log_step: Floats
    variance: Floats
    step_variance: Floats

class _Decoded(TypedDict):
    stop: Floats
    event: Bools
    code: int
    is_binary: bool
    is_sound: bool

def swap_settings(threads: int | None, progress: _Progress) -> tuple[int | None, _Progress]: ...
def incomplete_rows(blocks: Sequence[Array], n_rows: int) -> Bools | None: ...
def decode(start: Floats | None, stop: Floats, status: Floats, code: int | None) -> _Decoded: ...
def predictor_variances(
    blocks: Sequence[Array],
    n_rows: int,
    rows: Ints | None,
    centres: Floats,
    chosen: Ints | None,
    covariance: Floats,
) -> Floats: ...
def quadratic_form(v: Floats, variance: Floats) -> tuple[float, int]: ...
def checksum(blocks: Sequence[Array], n_rows: int) -> int: ...
def multiply(blocks: Sequence[Array], n_rows: int, coef: Floats) -> Floats: ...

@final
class Data:
    def __new__(
        cls,
        outcome: _Outcome,
        offset: Floats | None,
        efron: bool,
        columns: tuple[Any, ...],
        rows: Ints | None,
    ) -> Data: ...
    def resampled(self, copies: Ints) -> Data: ...
    def clustered(self, codes: Ints) -> Data: ...
    def values(self, columns: Sequence[int]) -> Floats: ...
    def sparse_values(self, columns: Sequence[int]) -> tuple[Floats, Ints, Ints, int]: ...
    def has_columns(self, columns: Sequence[int], other: Data, wanted: Sequence[int]) -> bool: ...
    def strata_means(self, columns: Sequence[int]) -> Floats: ...
    def summaries(
        self, columns: Sequence[int], weighted: bool
    ) -> tuple[list[float], list[bool]]: ...
    def life_table(self) -> _LifeTable: ...
    def predict(self, model: _Model) -> Floats: ...
    def fit(self, start: _Model, max_iter: int, tol: float) -> NewtonResult: ...
    def candidates(
        self, near: _Model, candidates: Sequence[Sequence[int]], max_iter: int, tol: float
    ) -> list[_Candidate]: ...
    def best_subsets(
        self,
        fixed: Sequence[int],
        terms: Sequence[tuple[Sequence[int], int]],
        k: float,
        per_size: int | None,
        max_iter: int,
        tol: float,
    ) -> list[tuple[int, _Candidate]]: ...
    def screen(self, blocks: Sequence[Array], n_rows: int, rows: Ints) -> dict[str, Array]: ...
    def calibration_slope(self, model: _Model) -> float: ...
    def expected_events(self, model: _Model) -> Floats: ...
    def score_residuals(self, model: _Model) -> Floats: ...
    def expected_design_effect(self, model: _Model, columns: Sequence[int]) -> float: ...
    def schoenfeld_residuals(self, model: _Model) -> dict[str, Array]: ...
    def baseline(self, model: _Model) -> _Baseline: ...
    def baseline_means(self, model: _Model, by_step: bool) -> Floats: ...
    def scaled_times(self, as_rank: bool) -> Floats: ...
    def test_proportionality(
        self, model: _Model, g: Floats, spans: Sequence[tuple[int, int]]
    ) -> list[tuple[float, int]]: ...
    def concordance(
        self, model: _Model, uno: bool, tau: float | None, clusters: Ints | None
    ) -> dict[str, float]: ...
    def path(self, request: object) -> PathResult: ...
    def adaptive_factors(self, request: object) -> Floats: ...
    def loglik(self, model: _Model) -> float: ...
    def cross_validate(
        self,
        requests: Sequence[object],
        splits: Sequence[Ints],
        by_concordance: bool,
        early_stop: bool,
        gammas: Sequence[float],
    ) -> list[tuple[PathResult, list[_Curve]]]: ...

@final
class FollowUp:
    def __new__(cls, outcome: _Outcome, censoring_groups: Ints | None = None) -> FollowUp: ...
    def life_table(self) -> _LifeTable: ...
    def jackknife_variance(self, clusters: Ints) -> Floats: ...
    def log_rank(self, arm: Ints, n_arms: int, rho: float) -> dict[str, Any]: ...
    def auc(self, risk: Floats, times: Floats, inclusive: bool) -> list[float]: ...
    def auc_errors(
        self, risks: Sequence[Floats], times: Floats, inclusive: bool, clusters: Ints | None
    ) -> list[float]: ...
    def roc_curve(self, risk: Floats, time: float, inclusive: bool) -> dict[str, Floats]: ...
    def brier(
        self, predictor: Floats, strata: Ints, times: Floats, log_hazards: Floats
    ) -> list[list[float]]: ...
    def concordance(
        self, risk: Floats, uno: bool, tau: float | None, clusters: Ints | None
    ) -> dict[str, float]: ...
