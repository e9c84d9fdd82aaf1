"""Cox regression and model selection with R's formulas, on a Rust engine."""

from importlib import import_module
from typing import TYPE_CHECKING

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

# The rest loads on first use, which keeps `import riskset` quick.
_HOMES = {
    "._batch.many": "CoxFits coxph_many",
    "._batch.screening": "plot_volcano screen",
    "._metrics.brier": "BrierScore brier",
    "._metrics.concordance": "Concordance concordance",
    "._metrics.roc": "TimeROC time_roc",
    "._models.cox": "coxph",
    "._models.cox_fit": "CoxFit",
    "._models.curves": "SurvivalCurves",
    "._models.kaplan_meier": "LogRankTest survdiff survfit",
    "._models.saving": "SavedModel load",
    "._models.summary": "Summary",
    "._models.zph": "ProportionalHazardsTest cox_zph",
    "._penalized.cross_validation": "CoxCV cv_coxnet",
    "._penalized.fit": "PenalizedFit",
    "._penalized.coxnet": "coxnet",
    "._penalized.path": "CoxPath",
    "._selection.stepwise": "step",
    "._selection.subsets": "BestSubsets best_subset",
    "._selection.tables": "add1 anova compare drop1",
    "._selection.validation": "Validation validate",
}

if TYPE_CHECKING:
    from ._batch.many import CoxFits, coxph_many
    from ._batch.screening import plot_volcano, screen
    from ._metrics.brier import BrierScore, brier
    from ._metrics.concordance import Concordance, concordance
    from ._metrics.roc import TimeROC, time_roc
    from ._models.cox import coxph
    from ._models.cox_fit import CoxFit
    from ._models.curves import SurvivalCurves
    from ._models.kaplan_meier import LogRankTest, survdiff, survfit
    from ._models.saving import SavedModel, load
    from ._models.summary import Summary
    from ._models.zph import ProportionalHazardsTest, cox_zph
    from ._penalized.coxnet import coxnet
    from ._penalized.cross_validation import CoxCV, cv_coxnet
    from ._penalized.fit import PenalizedFit
    from ._penalized.path import CoxPath
    from ._selection.stepwise import step
    from ._selection.subsets import BestSubsets, best_subset
    from ._selection.tables import add1, anova, compare, drop1
    from ._selection.validation import Validation, validate
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(home, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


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
