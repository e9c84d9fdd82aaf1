"""Cox regression and model selection with R's formulas, on a Rust engine."""

from . import datasets
from ._core import __version__
from ._data.surv import Surv
from ._errors import (
    AliasWarning,
    ConvergenceWarning,
    DataError,
    DataWarning,
    FormulaError,
    InferenceWarning,
    RisksetWarning,
)
from ._metrics.concordance import Concordance, concordance
from ._models.cox import coxph
from ._models.cox_fit import CoxFit, Summary
from ._models.curves import SurvivalCurves
from ._models.kaplan_meier import LogRankTest, survdiff, survfit
from ._models.saving import SavedModel, load
from ._models.zph import ProportionalHazardsTest, cox_zph
from ._penalized.cross_validation import CoxCV, cv_coxnet
from ._penalized.fit import PenalizedFit
from ._penalized.path import CoxPath, coxnet
from ._selection.stepwise import step
from ._selection.tables import add1, anova, compare, drop1

__all__ = [
    "AliasWarning",
    "Concordance",
    "ConvergenceWarning",
    "CoxCV",
    "CoxFit",
    "CoxPath",
    "DataError",
    "DataWarning",
    "FormulaError",
    "InferenceWarning",
    "LogRankTest",
    "PenalizedFit",
    "ProportionalHazardsTest",
    "RisksetWarning",
    "SavedModel",
    "Summary",
    "Surv",
    "SurvivalCurves",
    "__version__",
    "add1",
    "anova",
    "compare",
    "concordance",
    "cox_zph",
    "coxnet",
    "coxph",
    "cv_coxnet",
    "datasets",
    "drop1",
    "load",
    "step",
    "survdiff",
    "survfit",
]
