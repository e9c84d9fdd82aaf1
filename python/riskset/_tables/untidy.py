"""Text that may really be numbers, as it comes from a hand-kept sheet."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from .._errors import DataError, DataWarning, listing, warn
from .labels import read_numeral

#: Up to this many whole numbers stored as text are category codes, as in R.
MOST_CODES = 10
#: More levels than this that all start like numbers are measurements or dates, not bands.
MOST_BANDS = 25

_is_code = re.compile(r"[-+]?\d+(\.0)?").fullmatch
_is_long = re.compile(r"-?[1-9]\d{15,}").fullmatch
_is_zero_padded = re.compile(r"0\d+").fullmatch
_is_formatted = re.compile(
    r"['(]?[-+\u2212]?[$€£]?\s?[-\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[%$€£)-]?"
).fullmatch
_is_band = re.compile(r"[<>≤≥]=?\s?\d+|\d+\s?(\+|[a-cA-C]|[-\u2013]\s?\d+|or more)").fullmatch
_starts_like_number = re.compile(r"\W{0,3}\d").match
_MISSING_MARKS = {".", "?", "n/a", "#n/a", "nan", "null"}


def holds_numbers(levels: Sequence[str], label: str) -> bool:
    """Whether a text column used as a predictor is numeric. Refuses one that is in doubt."""
    texts = [level.strip() for level in levels]
    if not any(map(_starts_like_number, texts)):
        return False
    strays = [text for text in texts if read_numeral(text) is None]
    if not strays:
        # Long whole numbers are kept as text so that they stay apart as identifiers.
        if not all(map(_is_code, texts)) or (len(texts) > MOST_CODES and all(map(_is_long, texts))):
            return True
        if len(texts) <= MOST_CODES or any(map(_is_zero_padded, texts)):
            return False
        warn(
            f"{label} holds {len(texts)} different whole numbers as text, and is used as a number. "
            f"Write factor({label}) if they are codes.",
            DataWarning,
        )
        return True
    if len(texts) <= MOST_CODES and all(map(_is_band, strays)):
        return False
    n_numbers = sum(bool(_is_formatted(text)) for text in texts)
    n_like_numbers = sum(bool(_starts_like_number(text)) for text in texts)
    if (n_numbers >= 2 and 2 * n_numbers >= len(texts)) or (
        n_like_numbers > MOST_BANDS and 2 * n_like_numbers >= len(texts)
    ):
        raise DataError(
            f"{label} looks numeric, but holds {listing(strays, 3)}. Correct those values or read "
            "them properly (see na_values=, decimal= and thousands= of pandas.read_csv), "
            f"or write factor({label}) if it is categorical."
        )
    return False


def plain_spelling(level: str) -> str:
    """A level without what typing and encoding vary: case, spaces, a full stop, letter forms."""
    text = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    return text.removesuffix(".") or text


def warn_of_untidy_levels(levels: Sequence[str], label: str) -> None:
    spellings = defaultdict(list)
    for level in levels:
        spellings[plain_spelling(level)].append(level)
    if twins := [level for group in spellings.values() if len(group) > 1 for level in group]:
        warn(
            f"{label} has levels that differ only in case, spaces or the like, and are kept apart: "
            f"{listing(twins)}. Tidy the column if they mean the same.",
            DataWarning,
        )
    if marks := [level for key in spellings if key in _MISSING_MARKS for level in spellings[key]]:
        warn(
            f"{label} has the level {listing(marks)}, which is used as a category. "
            "Replace it with a missing value if that is what it means.",
            DataWarning,
        )
