"""Scaling, polynomials and splines."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import DataError
from .._tables.formulaic_bridge import b_splines, orthogonal_polynomials
from .._tables.values import Basis, Logical, Value
from .._types import Floats
from .calls import Arguments, function

#: Past this degree the recurrence is mostly rounding error.
MOST_POLYNOMIAL_DEGREE = 25
_MOST_SPLINE_COLUMNS = 1000


def _finite_input(args: Arguments) -> Floats:
    x = args.numbers("x")
    if np.isinf(x).any():
        raise DataError(f"In {args.label}, x has an infinite value.")
    return x


def _varying(args: Arguments, x: Floats) -> Floats:
    present = x[~np.isnan(x)]
    if len(present) == 0 or np.ptp(present) == 0:
        raise DataError(f"In {args.label}, x does not vary.")
    return present


def _result(values: Floats) -> Value:
    return values[:, 0] if values.shape[1] == 1 else Basis(values)


@function("scale", "x center scale")
def _scale(args: Arguments) -> Value:
    x = _finite_input(args)

    def setting(name: str, estimate: float, neutral: float) -> float:
        if name in args and not isinstance(args.value(name), Logical):
            return args.number(name)
        return estimate if args.flag(name, True) else neutral

    def moments() -> list[float]:
        present = _varying(args, x)
        centre = setting("center", float(present.mean()), 0.0)
        spread = float(np.sqrt(np.square(present - centre).sum() / (len(present) - 1)))
        return [centre, setting("scale", spread, 1.0)]

    centre, spread = map(float, args.learn(moments))
    return (x - centre) / spread


@function("poly", "x ... degree raw")
def _poly(args: Arguments) -> Value:
    if len(args.rest) + ("degree" in args) > 1 or any(keyword for keyword, _ in args.rest):
        raise args.error("only one column, a degree and raw = TRUE are allowed")
    if args.rest:
        args.nodes["degree"] = args.rest[0][1]
    x, degree = _finite_input(args), args.count("degree", 1, 1, MOST_POLYNOMIAL_DEGREE)
    if args.flag("raw", False):
        return _result(x[:, None] ** np.arange(1, degree + 1))

    def recurrence() -> dict[str, list[float]]:
        present = _varying(args, x)
        if len(np.unique(present)) <= degree:
            raise args.error("the degree must be less than the number of distinct values")
        # The basis does not depend on location or scale, but its sums of squares could overflow.
        centre, spread = float(present.mean()), float(np.ptp(present))
        found: dict[str, Any] = {}
        orthogonal_polynomials((present - centre) / spread, degree, found)
        lists = {
            key: [float(found[key][k]) for k in sorted(found[key])] for key in ("alpha", "norms2")
        }
        return {"scaling": [centre, spread], **lists}

    learnt = args.learn(recurrence)
    centre, spread = learnt["scaling"]
    state = {key: dict(enumerate(learnt[key])) for key in ("alpha", "norms2")}
    return _result(orthogonal_polynomials((x - centre) / spread, degree, state))


def _knots(args: Arguments, x: Floats, columns_without_knots: int) -> list[float]:
    """The lower boundary, the interior knots and the upper boundary."""
    present = _varying(args, x)
    ends = (
        np.sort(args.numbers("Boundary.knots"))
        if "Boundary.knots" in args
        else [present.min(), present.max()]
    )
    if len(ends) != 2 or not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise args.error("Boundary.knots must be two different finite numbers")
    low, high = ends
    if "knots" in args:
        inner = np.sort(args.numbers("knots"))
        if not ((inner > low) & (inner < high)).all() or len(inner) > _MOST_SPLINE_COLUMNS:
            raise args.error(f"the knots must lie between {low:g} and {high:g}")
        return [float(knot) for knot in (low, *inner, high)]
    df = args.count("df", columns_without_knots, columns_without_knots, _MOST_SPLINE_COLUMNS)
    inside = present[(present >= low) & (present <= high)]
    inner = np.quantile(
        _varying(args, inside), np.linspace(0, 1, df - columns_without_knots + 2)[1:-1]
    )
    # Heaped data puts quantiles on a boundary. Like R, move those an eighth of the way inward.
    for end in (low, high):
        if (on_end := inner == end).any():
            if on_end.all():
                raise args.error("every knot falls on a boundary; give knots = c(...)")
            gaps = inner[~on_end] - end
            inner[on_end] += gaps[np.abs(gaps).argmin()] / 8
    return [float(knot) for knot in (low, *inner, high)]


def _cubic_splines(knots: list[float], mixture: Floats) -> Any:
    """SciPy's, since formulaic has no derivatives and its natural basis is not R's."""
    from scipy.interpolate import BSpline

    return BSpline(np.pad(knots, 3, mode="edge"), mixture, 3)


@function("bs", "x df knots degree intercept Boundary.knots")
def _bs(args: Arguments) -> Value:
    x, degree, intercept = (
        _finite_input(args),
        args.count("degree", 3, 1, 10),
        args.flag("intercept", False),
    )
    knots = args.learn(lambda: _knots(args, x, degree + intercept))
    args.check_size(len(x) * len(knots))
    return _result(b_splines(x, knots, degree)[:, 1 - intercept :])


@function("ns", "x df knots intercept Boundary.knots")
def _ns(args: Arguments) -> Value:
    x, intercept = _finite_input(args), args.flag("intercept", False)
    knots = args.learn(lambda: _knots(args, x, 1 + intercept))
    args.check_size(len(x) * len(knots))
    return _result(natural_spline(x, knots, intercept))


def natural_spline(x: Floats, knots: list[float], intercept: bool) -> Floats:
    ends, kept = [knots[0], knots[-1]], np.eye(len(knots) + 2)[:, 1 - intercept :]
    # The cubic splines with no curvature at either boundary, continued as straight lines.
    curvature = _cubic_splines(knots, kept)(ends, nu=2)
    natural = _cubic_splines(knots, kept @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:])
    inside = np.clip(x, knots[0], knots[-1])
    values: Floats = natural(inside)
    beyond = np.flatnonzero(np.abs(x - inside) > 0)
    values[beyond] += (x - inside)[beyond, None] * natural(inside[beyond], nu=1)
    return values
