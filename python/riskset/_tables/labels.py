"""Numbers as text and text as numbers, and the order of labels, all as in R."""

from __future__ import annotations

import math
import re
import string
import unicodedata
from collections.abc import Sequence

_is_numeral = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII).fullmatch
ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def quote_text(text: str) -> str:
    return '"' + text.translate(ESCAPES).replace('"', '\\"') + '"'


def read_numeral(text: str) -> float | None:
    text = text.strip()
    return float(text) if _is_numeral(text) else None


def format_number(value: float) -> str:
    """R's spelling: 15 significant digits, in the shorter of fixed and scientific notation."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    plain = f"{value + 0.0:.15g}"
    if "000" not in plain and "e" not in plain:
        return plain
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    fixed, scientific = f"{value:.{decimals}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) else scientific


def exact_number(value: float) -> str:
    """As `format_number`, with more digits if 15 would change the value."""
    text = format_number(value)
    return text if not math.isfinite(value) or float(text) == value else repr(value)


def composed(text: str) -> str:
    """One spelling for an accented letter, which Unicode can write as one character or two."""
    return unicodedata.normalize("NFC", text)


# The Unicode collation order of the ASCII signs, all of which sort before digits and letters.
_SIGNS = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_PRIMARY = {ord(sign): chr(k + 1) for k, sign in enumerate(_SIGNS)}
_PRIMARY |= {ord(k): v for k, v in {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"}.items()}


def _collation_key(text: str) -> tuple[str, str, str]:
    folded = base = text.casefold()
    if not text.isascii():
        folded = unicodedata.normalize("NFKD", folded)
        base = "".join(_non_ascii_rank(c) for c in folded if not unicodedata.combining(c))
    return base.translate(_PRIMARY), folded, text.swapcase()


def _non_ascii_rank(character: str) -> str:
    """Dashes sort with the hyphen, and other signs (such as a greater-or-equal) after `~`."""
    if character in string.printable or character.isalnum():
        return character
    return "-" if unicodedata.category(character) == "Pd" else "~" + character


def sort_levels(levels: Sequence[str]) -> list[str]:
    """Dictionary order, as R has in an English locale: letters first, then accents, then case."""
    return sorted(levels, key=_collation_key)
