"""How a model was made, so that it can be made again on other rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._types import Floats, Ints

SELECTION_NOTE = (
    "The terms were chosen from these data; the p-values and intervals ignore that selection."
)


@dataclass(frozen=True)
class Choice:
    """The model that a procedure ended with: its columns in an engine that has all the rows."""

    engine: _core.Data
    columns: Sequence[int]
    names: Sequence[str]
    coef: Sequence[float] | Floats
    #: Positions in the procedure's candidates.
    terms: Sequence[int]
    diverges: bool = False


class Procedure(ABC):
    #: Whether the data had a say in the terms, which p-values and intervals then ignore.
    selects = False
    #: Whether it can learn its rows by heart, which defeats the bootstrap.
    can_memorise = False

    @abstractmethod
    def describe(self) -> tuple[str, list[str]]:
        """The procedure in words, and its candidate terms. Refuses if it cannot be repeated."""

    @abstractmethod
    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        """Do it all again on the data set that has each row so many times."""
