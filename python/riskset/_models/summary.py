"""The summary of a Cox fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._cached import cached_property
from .._display.fits import summary_report
from .._display.report import Printable, Report
from .._metrics.concordance import Concordance, concordance
from .._types import Floats

if TYPE_CHECKING:
    from .cox_fit import CoxFit


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """What `CoxFit.summary` prints, with its parts as tables."""

    _fit: CoxFit
    level: float

    @property
    def coefficients(self) -> pd.DataFrame:
        return pd.DataFrame(self._fit._coefficients(), self._fit._names)

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        return pd.DataFrame(self._hazard_ratios(), self._fit._names)

    def _hazard_ratios(self) -> dict[str, Floats]:
        tidy, level = self._fit._tidy(True, self.level), f"{self.level:g}".removeprefix("0")
        with np.errstate(divide="ignore", over="ignore"):
            columns = {"exp(coef)": tidy["estimate"], "exp(-coef)": 1 / tidy["estimate"]}
        columns |= {f"lower {level}": tidy["conf_low"], f"upper {level}": tidy["conf_high"]}
        return columns

    @property
    def tests(self) -> pd.DataFrame:
        """``chisq``, ``df`` and ``p`` for the tests that every coefficient is zero."""
        return pd.DataFrame.from_dict(
            self._fit._tests(), orient="index", columns=["chisq", "df", "p"]
        )

    @cached_property
    def concordance(self) -> Concordance:
        return concordance(self._fit)

    def _report(self) -> Report:
        return summary_report(self)
