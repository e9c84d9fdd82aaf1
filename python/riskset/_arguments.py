"""Checks on plain arguments."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

import numpy as np

from ._errors import DataError, UnknownArgumentError, listing, shorten, suggestion

_OUR_SPELLINGS = {
    "method": "ties",
    "cox_ties": "ties",
    "iter_max": "max_iter",
    "eps": "tol",
    "thresh": "tol",
    "id": "cluster",
    "nfolds": "n_folds",
    "foldid": "folds",
    "type_measure": "measure",
    "lambda": "lambdas lam",
    "s": "lam",
    "nlambda": "n_lambda",
    "dfmax": "max_nonzero",
    "exclude": "penalty_factor",
    "se_fit": "se",
    "conf_int": "level",
    "timewt": "method",
    "ymax": "tau",
    "B": "n_boot",
}
_NOT_NEEDED = {
    "na_action": " Leave it out: incomplete rows are always dropped, and listed in fit.dropped.",
    "family": " Leave it out: the model is always Cox's.",
    "control": " Write max_iter= or tol=.",
}


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name} must be one of {listing(choices)}, not {shorten(repr(value))}.")


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """Return a finite number between the bounds, which are excluded if `strict`."""
    if isinstance(value, numbers.Real) and value < 1e308 and not value < -1e308:
        number = float(value)
        if (low < number < high) if strict else (low <= number <= high):
            return number
    above = f" {'above' if strict else 'of at least'} {low:g}" if low > -math.inf else ""
    below = f" and {'below' if strict else 'at most'} {high:g}" if high < math.inf else ""
    raise DataError(f"{name} must be a finite number{above}{below}, not {shorten(repr(value))}.")


def check_flag(name: str, value: object, *, optional: bool = False) -> None:
    if not ((optional and value is None) or isinstance(value, (bool, np.bool_))):
        raise DataError(f"{name} must be True or False, not {shorten(repr(value))}.")


def check_count(name: str, value: object, low: int = 1, high: int = 1_000_000) -> int:
    if isinstance(value, numbers.Integral) and low <= int(value) <= high:
        return int(value)
    raise DataError(
        f"{name} must be a whole number from {low} to {high:,}, not {shorten(repr(value))}."
    )


def with_spelling_hints(function: Callable[..., Any]) -> Callable[..., Any]:
    """Answer a keyword of R's, or a mistyped one, with ours."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for keyword in keywords.keys() - parameters.keys():
            name = keyword.replace(".", "_").strip("_")
            ours = [x for x in (name, *_OUR_SPELLINGS.get(name, "").split()) if x in parameters]
            advice = f" Write {ours[0]}=." if ours else _NOT_NEEDED.get(name)
            advice = (
                advice or suggestion(name, parameters) or f" It takes {listing(parameters, 30)}."
            )
            raise UnknownArgumentError(f"{function.__name__} has no argument {keyword!r}.{advice}")
        return function(*arguments, **keywords)

    return checked
