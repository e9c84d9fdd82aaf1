"""Cox regression and model selection with R's formulas, on a Rust engine."""

from . import datasets
from ._batch.many import CoxFits, coxph_many
from ._batch.screening import plot_volcano, screen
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
from ._metrics.brier import BrierScore, brier
from ._metrics.concordance import Concordance, concordance
from ._metrics.roc import TimeROC, time_roc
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
from ._selection.subsets import BestSubsets, best_subset
from ._selection.tables import add1, anova, compare, drop1
from ._selection.validation import Validation, validate

__all__ = [
    "AliasWarning",
    "BestSubsets",
    "BrierScore",
    "Concordance",
    "ConvergenceWarning",
    "CoxCV",
    "CoxFit",
    "CoxFits",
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
    "TimeROC",
    "Validation",
    "__version__",
    "add1",
    "anova",
    "best_subset",
    "brier",
    "compare",
    "concordance",
    "cox_zph",
    "coxnet",
    "coxph",
    "coxph_many",
    "cv_coxnet",
    "datasets",
    "drop1",
    "load",
    "plot_volcano",
    "screen",
    "step",
    "survdiff",
    "survfit",
    "time_roc",
    "validate",
]
