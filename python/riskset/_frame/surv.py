"""The response."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._errors import DataError, shorten
from .._tables.columns import check_order, labels_of, read_column, row_label
from .._tables.labels import exact_number, read_numeral
from .._tables.values import Factor, Value, as_number, as_typed
from .._types import Array, Bools, Floats

_MOST_LISTED = 8


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Surv:
    """Follow-up: ``Surv(time, event)``, or ``Surv(start, stop, event)`` for (start, stop].

    Parameters
    ----------
    time, time2 : array-like
        Numbers, or durations, which are counted in days. Zero and negative times are allowed.
    event : array-like
        Booleans, 0/1, or R's 1/2, where the higher code is the event.

    Attributes
    ----------
    start : ndarray or None
    stop, time : ndarray
        Two names for the time at which follow-up ends. NaN marks a row with anything missing.
    event : ndarray of bool

    Examples
    --------
    >>> y = rs.Surv([5, 8, 12], [1, 0, 1])
    >>> y[y.time > 5]
    Surv([8+, 12])
    """

    start: Floats | None
    stop: Floats
    event: Bools
    #: Whether every row is known to be complete and to pass `check_times`.
    is_sound: bool
    #: The index of the Series that it was made from, to notice rows in another order.
    labels: pd.Index | None = None

    def __init__(self, time: Any, time2: Any = None, event: Any = None) -> None:
        if event is None:
            time2, event = None, time2
        if event is None:
            raise DataError("Surv needs times and events: Surv(time, event).")
        given = {"time": time} if time2 is None else {"start": time, "stop": time2}
        columns = as_typed(*[read_column(values, name) for name, values in given.items()])
        times = list(map(as_number, columns, given))
        status = status_codes(read_column(event, "event"), "event")
        given["event"], labels = event, None
        for name, values in given.items():
            own = labels_of(values)
            check_order(own, labels, name, "the times")
            labels = own if labels is None else labels
        if not len(times[0]) == len(times[-1]) == len(status):
            pairs = zip(given, [*times, status], strict=True)
            lengths = ", ".join(f"{name} has {len(values):,}" for name, values in pairs)
            raise DataError(f"The arguments of Surv differ in length: {lengths}.")
        y = decode(times, status, "event")[0]
        vars(self).update(vars(y), labels=labels)
        if not y.is_sound:
            check_times(y, pd.RangeIndex(len(y)) if labels is None else labels)

    @property
    def time(self) -> Floats:
        return self.stop

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.stop)

    def __getitem__(self, rows: Any) -> Surv:
        if isinstance(rows, tuple):
            rows = rows[0]
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
        start = None if self.start is None else self.start[rows].copy()
        return decoded(start, self.stop[rows].copy(), self.event[rows].copy(), self.is_sound)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """A structured array, laid out as scikit-survival's."""
        fields = {"event": self.event, "time": self.stop, "start": self.start}
        present = {name: values for name, values in fields.items() if values is not None}
        array = np.empty(len(self), [(name, values.dtype) for name, values in present.items()])
        for name, values in present.items():
            array[name] = values
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return decoded, (self.start, self.stop, self.event)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Surv) or (self.start is None) != (other.start is None):
            return False
        pairs: list[tuple[Any, Any]] = [
            (self.start, other.start),
            (self.stop, other.stop),
            (self.event, other.event),
        ]
        return all(
            a is b or np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True) for a, b in pairs
        )

    def __repr__(self) -> str:
        def show(row: int) -> str:
            if np.isnan(self.stop[row]):
                return "NA"
            end = f"{self.stop[row]:g}{'' if self.event[row] else '+'}"
            return end if self.start is None else f"({self.start[row]:g}, {end}]"

        shown = ", ".join(show(row) for row in range(min(len(self), 10)))
        return f"Surv([{shown}{f', ... {len(self):,} rows' if len(self) > 10 else ''}])"


def decoded(start: Floats | None, stop: Floats, event: Bools, is_sound: bool = False) -> Surv:
    """A `Surv` that takes over arrays which need no reading."""
    for values in (start, stop, event):
        if values is not None:
            values.setflags(write=False)
    y = object.__new__(Surv)
    vars(y).update(start=start, stop=stop, event=event, is_sound=is_sound)
    return y


def check_times(y: Surv, index: pd.Index) -> None:
    for times in (y.stop,) if y.start is None else (y.start, y.stop):
        if (infinite := np.isinf(times)).any():
            raise DataError(f"The time in row {row_label(index, infinite)} is infinite.")
    if y.start is not None and (backward := y.start >= y.stop).any():
        row = backward.argmax()
        raise DataError(
            f"Each start must come before its stop, but row {row_label(index, backward)} runs "
            f"from {y.start[row]:g} to {y.stop[row]:g} (rows like it: {backward.sum():,}). "
            "Correct them or leave them out."
        )


def as_surv(y: Any) -> Surv:
    """A `Surv`, or scikit-survival's structured array of event and time."""
    if isinstance(y, Surv):
        return y
    names = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(names) in (2, 3) and y.dtype[0].kind == "b":
        return Surv(*(y[name] for name in reversed(names)))
    raise DataError(f"y must be a Surv, such as rs.Surv(time, event), not {type(y).__name__}.")


def status_codes(value: Value, label: str) -> Floats:
    if not isinstance(value, Factor):
        return as_number(value, label)
    levels = value.used_levels()
    if all(read_numeral(level) is not None for level in levels):
        return value.look_up(np.array([read_numeral(level) for level in value.levels], float))
    counts = Counter(value.levels[code] for code in value.codes.tolist() if code >= 0)
    raise _unknown_event(label, "holds", {repr(shorten(x)): counts[x] for x in sorted(counts)})


def _unknown_event(label: str, verb: str, counts: dict[str, int], choices: str = "") -> DataError:
    """The values are listed and none is proposed, since a guess could take the survivors."""
    values, sizes = list(counts)[:_MOST_LISTED], list(counts.values())[:_MOST_LISTED]
    more = f" and {len(counts) - len(values):,} more" if len(counts) > len(values) else ""
    return DataError(
        f"As the status, {label} {verb} {', '.join(values)}{more} (in {', '.join(map(str, sizes))} "
        f"rows). Say which is the event, as in {choices or f'{label} == ...'}, or correct stray "
        "values."
    )


def decode(
    times: Sequence[Floats], status: Floats, label: str, code: int | None = None
) -> tuple[Surv, int]:
    """Unchecked follow-up, and the status of an event: `code`, or else the one R would take."""
    start = np.array(times[0]) if len(times) == 2 else None
    found = _core.decode(start, np.ascontiguousarray(times[-1]), np.ascontiguousarray(status), code)
    if not found["is_binary"]:
        codes, sizes = np.unique(status[~np.isnan(status)], return_counts=True)
        counts = dict(zip(map(exact_number, codes), sizes.tolist(), strict=True))
        coding = (
            "0/1, 1/2 or boolean" if code is None else f"{code - 1}/{code} as in the other rows"
        )
        causes = f"{label} == 1 or {label} == 2" if list(counts) == ["0", "1", "2"] else ""
        raise _unknown_event(label, f"must be {coding}, but has the codes", counts, causes)
    return decoded(start, found["stop"], found["event"], found["is_sound"]), found["code"]
