"""One column, in whatever type it comes, as a formula value."""

from __future__ import annotations

import datetime
import decimal
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, shorten
from .._types import Array, Bools, Floats, Ints
from .labels import format_number, read_numeral
from .values import Dates, Factor, Logical, Value, as_number, as_typed

#: Up to here, making Python strings is quicker than starting a polars query.
_FEW_STRINGS = 5000
_DAY = np.timedelta64(86_400, "s")
_ENGINE_TYPES = {np.dtype(kind) for kind in (np.float64, np.float32, np.int64, np.int8, np.uint8)}


def is_from(value: object, library: str, *types: str) -> bool:
    """Whether it has one of a library's types, without importing that library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in types))


def engine_array(values: Array) -> Array:
    """Numbers in a type that the engine reads in place."""
    dtype = values.dtype
    if dtype in _ENGINE_TYPES and values.flags.aligned:
        return values
    return values.view(np.uint8) if dtype.kind == "b" else values.astype(float)


def read_column(values: Any, label: str) -> Value:
    """Read a pandas or polars Series, an Arrow array, a NumPy array or a list."""
    if isinstance(values, pd.Series | pd.Index):
        values = np.asarray(values.values) if isinstance(values.dtype, np.dtype) else values.array
    elif is_from(values, "polars", "Series"):
        return _read_polars(values, label)
    elif is_from(values, "pyarrow", "Array", "ChunkedArray"):
        return _read_arrow(values, label)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _read_extension(values, label)
    if isinstance(values, np.ma.MaskedArray):
        blank: Any = np.array("NaT", values.dtype) if values.dtype.kind in "mM" else None
        values = np.where(np.ma.getmaskarray(values), blank, values.data)
    # NumPy would turn a list that mixes kinds into text, or round its long whole numbers.
    is_plain = isinstance(values, (list, range)) and all(
        type(value) is float or (type(value) is int and abs(value) < 2**53) for value in values
    )
    array = np.asarray(values, None if is_plain or isinstance(values, np.ndarray) else object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{label} must have one value for each row, not the shape {array.shape}.")
    return _read_numpy(array, label)


def read_numbers(values: Any, label: str) -> Floats:
    """One number or several, none of them missing, as a fresh array."""
    is_several = np.iterable(values) and not isinstance(values, str)
    found = as_number(as_typed(read_column(values if is_several else [values], label))[0], label)
    if len(found) == 0 or np.isnan(found).any():
        raise DataError(f"{label} must have at least one number, and none missing.")
    return found.copy()


def _read_numpy(array: Array, label: str) -> Value:
    kind = array.dtype.kind
    if kind in "fiu":
        return (
            _whole_numbers(array, None)
            if kind == "u" and array.itemsize == 8
            else engine_array(array)
        )
    if kind == "b":
        return Logical(array.astype(float))
    if kind == "m":
        return np.asarray(array / _DAY)
    if kind == "M":
        return _dates(array)
    if kind in "OUST":
        return _read_objects(array.astype(object, copy=False), label)
    raise DataError(f"{label} has the type {array.dtype}, which a model cannot use.")


def _dates(moments: Array, zone: Any = None) -> Dates:
    return Dates((moments - np.datetime64(0, "s")) / _DAY, zone)


def _whole_numbers(values: Array, missing: Bools | None) -> Value:
    """Doubles where they can hold them; otherwise in a form that keeps identifiers apart."""
    smallest, largest = int(values.min(initial=0)), int(values.max(initial=0))
    if max(-smallest, largest) <= 2**53:
        numbers = values.astype(float)
        return numbers if missing is None else np.where(missing, np.nan, numbers)
    if missing is None and smallest >= -(2**63) and largest < 2**63:
        return values.astype(np.int64)
    codes, distinct = pd.factorize(values)
    codes = codes if missing is None else np.where(missing, -1, codes)
    return Factor(codes, [str(value) for value in distinct.tolist()], is_text=True).compact(None)


def _read_extension(array: Any, label: str) -> Value:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [_label(level) for level in dtype.categories.tolist()]
        return Factor.of_labels(array.codes, levels, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype):
        return _read_arrow(array.__arrow_array__(), label)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _dates(array.tz_convert(None).to_numpy(), dtype.tz)
    if dtype.kind in "fiub":
        if dtype.kind != "b" and not array.isna().any():
            return _read_numpy(np.asarray(array), label)
        if dtype.kind in "iu":
            return _whole_numbers(np.asarray(array.fillna(0)), np.asarray(array.isna()))
        kind = np.float32 if dtype == "Float32" else float
        values = array.to_numpy(dtype=kind, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" else np.asarray(values)
    return _read_objects(array, label)


def _read_arrow(array: Any, label: str) -> Value:
    if not sys.modules["pyarrow"].types.is_dictionary(array.type):
        return read_column(array.to_pandas(integer_object_nulls=True), label)
    # pandas refuses a dictionary that holds a null, or a value twice.
    array = array.combine_chunks() if hasattr(array, "chunks") else array
    labels = ["" if pd.isna(value) else _label(value) for value in array.dictionary.to_pylist()]
    codes = array.indices.cast("int64").fill_null(-1).to_numpy()
    return Factor.of_labels(codes, labels, ordered=array.type.ordered)


def _read_polars(series: Any, label: str) -> Value:
    if str(series.dtype).endswith("Int128"):
        return _read_objects(np.array(series.to_list(), object), label)
    if series.dtype.is_integer() and series.has_nulls():
        return _whole_numbers(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if series.dtype.is_float() or series.dtype.is_integer():
        return _read_numpy(series.to_numpy(), label)
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, pl.Enum):
        return Factor.of_labels(_codes(series), dtype.categories.to_list())
    # Only an Enum has an order of its own; a polars Categorical is just compact text.
    if dtype in (pl.Categorical, pl.String) and len(series) > _FEW_STRINGS:
        levels = series.unique().drop_nulls().to_list()
        codes = _codes(series.cast(pl.String).cast(pl.Enum(levels)))
        return Factor.of_labels(codes, levels, is_text=True)
    if isinstance(dtype, pl.Datetime):
        return _dates(series.to_numpy(), dtype.time_zone)
    if dtype == pl.Boolean:
        return Logical(series.cast(pl.Float64).to_numpy())
    return read_column(series.to_numpy(), label)


def _codes(enum: Any) -> Ints:
    return np.asarray(enum.to_physical().cast(int).fill_null(-1).to_numpy())


def _label(value: object) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise DataError(
                f"{shorten(repr(value))} is not UTF-8 text. Read the file with its encoding=."
            ) from None
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, numbers.Real) and abs(float(value)) < 1e15:
        return format_number(float(value))
    return str(value)


def _read_objects(array: Any, label: str) -> Value:
    """Strings, and object columns, whose kind shows only in their values."""
    try:
        codes, distinct = (
            pd.factorize(array) if isinstance(array, np.ndarray) else array.factorize()
        )
    except TypeError:
        raise DataError(f"{label} holds lists or other values that a model cannot use.") from None
    values = distinct.tolist()
    kinds = set(map(type, values))
    if kinds == {str}:
        return Factor.of_labels(codes, values, is_text=True)
    by_code = Factor(codes, values)

    def all_are(*wanted: type) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if kinds and all_are(bool, np.bool_):
        return Logical(by_code.look_up(values))
    if all_are(datetime.timedelta, np.timedelta64) and kinds:
        return by_code.look_up(pd.to_timedelta(values).to_numpy() / _DAY)
    if kinds and all_are(numbers.Integral):
        missing = codes < 0
        whole = np.array(
            [*map(int, values), 0], np.int64 if max(map(abs, values)) < 2**63 else object
        )
        return _whole_numbers(whole[codes], missing if missing.any() else None)
    if all_are(numbers.Real, decimal.Decimal, np.bool_):
        return by_code.look_up(values)
    if all_are(datetime.date, np.datetime64):
        days = _dates(pd.to_datetime(values, utc=True).tz_convert(None).to_numpy()).days
        return Dates(by_code.look_up(days), getattr(values[0], "tzinfo", None))
    texts = [repr(float(v)) if isinstance(v, float) and v % 1 else _label(v) for v in values]
    text = Factor.of_labels(codes, texts, is_text=True)
    numerals = [read_numeral(level) for level in text.levels]
    # A sheet mixes number cells with numbers typed as text; the real ones settle the kind.
    is_numeric = None not in numerals and any(issubclass(kind, numbers.Number) for kind in kinds)
    return text.look_up(np.array(numerals, float)) if is_numeric else text


def by_name(values: Any, names: Sequence[str]) -> Any:
    """A Series as a dict, unless its index only counts positions."""
    if not isinstance(values, pd.Series):
        return values
    named = dict(zip(map(str, values.index), values, strict=True))
    is_named = not pd.api.types.is_numeric_dtype(values.index) or named.keys() <= set(names)
    return named if is_named and len(named) == len(values) else values


def labels_of(values: object) -> pd.Index | None:
    return values.index if isinstance(values, (pd.Series, pd.DataFrame)) else None


def check_order(labels: pd.Index | None, reference: pd.Index | None, what: str, other: str) -> None:
    """Refuse pandas values whose labels and positions would match different rows."""
    if labels is None or reference is None or len(labels) != len(reference):
        return
    if labels.equals(reference):
        return
    one, two, numbered = (
        labels.to_flat_index(),
        reference.to_flat_index(),
        pd.RangeIndex(len(labels)),
    )
    # Rows that were filtered, beside the same rows numbered afresh.
    if any(a.equals(numbered) and b.is_monotonic_increasing for a, b in ((one, two), (two, one))):
        return
    if (one.isin(two) & (one.to_numpy(object) != two.to_numpy(object))).any():
        raise DataError(
            f"{what} has row labels of {other} in another order. If the rows already match by "
            "position, pass plain arrays (to_numpy()); if not, put both in the same order."
        )


def row_label(index: pd.Index, flagged: Bools) -> str:
    """The label of the first flagged row."""
    return repr(index[[int(flagged.argmax())]].tolist()[0])
