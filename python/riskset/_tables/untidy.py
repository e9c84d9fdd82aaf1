"""Text from a hand-kept sheet that may not mean what it would be taken for."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from .._errors import DataError, listing
from .labels import quote_text, read_numeral, sort_levels

#: Up to this many whole numbers stored as text are category codes, as in R.
_MOST_CODES = 10
#: More levels than this that all start like numbers are measurements or dates, not bands.
_MOST_BANDS = 25
#: More levels than this are identifiers, which may well differ only in case.
_MOST_NAMED_LEVELS = 1000

_is_code = re.compile(r"[-+]?\d+(\.0)?").fullmatch
_is_zero_padded = re.compile(r"0\d+").fullmatch
_is_formatted = re.compile(
    r"['(]?[-+\u2212]?[$€£]?\s?[-\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[%$€£)-]?"
).fullmatch
_is_band = re.compile(r"[<>≤≥]=?\s?\d+|\d+\s?(\+|[a-cA-C]|[-\u2013]\s?\d+|or more)").fullmatch
_starts_like_number = re.compile(r"\W{0,3}\d").match
_is_missing_mark = re.compile(
    r"\W?(n\W{0,2}a|nan|null|not\W?available)\W?"
    r"|\[not \w+\]|#(value|div/0|ref|num)!|[.?]+|\\N|(?-i:NaT)",
    re.IGNORECASE,
).fullmatch
_is_dashes = re.compile(r"'?[-_\u2013\u2014]+").fullmatch


def check_is_not_numbers(levels: Sequence[str], label: str) -> None:
    """Refuse, as a predictor, text that could as well be numbers."""
    if not any(map(_starts_like_number, levels)):
        return
    strays = [text for text in levels if read_numeral(text) is None]
    if not strays:
        is_few = len(levels) <= _MOST_CODES
        if all(map(_is_code, levels)) and (is_few or any(map(_is_zero_padded, levels))):
            return
        raise DataError(
            f"{label} holds numbers as text ({listing(levels, 3)}), which could be codes or "
            f"amounts. Write factor({label}) or as.numeric({label})."
        )
    if len(levels) <= _MOST_CODES and all(map(_is_band, strays)):
        return
    n_numbers = sum(bool(_is_formatted(text)) for text in levels)
    n_like_numbers = sum(bool(_starts_like_number(text)) for text in levels)
    if (n_numbers >= 2 and 2 * n_numbers >= len(levels)) or (
        n_like_numbers > _MOST_BANDS and 2 * n_like_numbers >= len(levels)
    ):
        raise DataError(
            f"{label} looks numeric, but holds {listing(strays, 3)}. Correct those values or read "
            "them properly (see na_values=, decimal= and thousands= of pandas.read_csv), "
            f"or write factor({label}) if it is categorical."
        )


def plain_spelling(level: str) -> str:
    """A level without what typing and encoding vary: case, spaces, a full stop, letter forms."""
    text = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    return text.removesuffix(".") or text


def check_levels(levels: Sequence[str], label: str, *, in_formula: bool = True) -> None:
    """Refuse text levels that look like missing values, or like each other."""

    def declaring(kept: Sequence[str]) -> str:
        if not in_formula or len(kept) > _MOST_BANDS:
            return f'convert {label} with astype("category")'
        return f"write factor({label}, levels = c({', '.join(map(quote_text, sort_levels(kept)))}))"

    # Beside a plus, a minus is a result.
    has_plus = any("+" in level for level in levels)
    marks = [x for x in levels if _is_missing_mark(x) or (_is_dashes(x) and not has_plus)]
    if marks:
        raise DataError(
            f"{label} has the level {listing(marks)}, which looks like a missing value. If it is "
            f"one, read the file with na_values={marks[:8]!r}. If it is a level, "
            f"{declaring(levels)}."
        )
    spellings = defaultdict(list)
    for level in levels if len(levels) <= _MOST_NAMED_LEVELS else ():
        spellings[plain_spelling(level)].append(level)
    if twins := [level for group in spellings.values() if len(group) > 1 for level in group]:
        raise DataError(
            f"{label} has levels that differ only in case, spaces or the like: {listing(twins)}. "
            f"If they mean the same, tidy the column. If not, {declaring(levels)}."
        )
