"""Cox regression and model selection with R's formulas, on a Rust engine."""

from . import datasets as datasets
from ._arguments import with_spelling_hints as _with_spelling_hints
from ._batch.many import CoxFits as CoxFits
from ._batch.many import coxph_many as coxph_many
from ._batch.screening import plot_volcano as plot_volcano
from ._batch.screening import screen as screen
from ._core import __version__ as __version__
from ._cox.cox_fit import CoxFit as CoxFit
from ._cox.coxph import coxph as coxph
from ._cox.proportionality import ProportionalHazardsTest as ProportionalHazardsTest
from ._cox.proportionality import cox_zph as cox_zph
from ._cox.summary import Summary as Summary
from ._errors import AliasWarning as AliasWarning
from ._errors import ConvergenceWarning as ConvergenceWarning
from ._errors import DataError as DataError
from ._errors import DataWarning as DataWarning
from ._errors import FormulaError as FormulaError
from ._errors import InferenceWarning as InferenceWarning
from ._errors import RisksetWarning as RisksetWarning
from ._frame.surv import Surv as Surv
from ._metrics.brier import BrierScore as BrierScore
from ._metrics.brier import brier as brier
from ._metrics.concordance import Concordance as Concordance
from ._metrics.concordance import concordance as concordance
from ._metrics.roc import TimeROC as TimeROC
from ._metrics.roc import time_roc as time_roc
from ._model.curves import SurvivalCurves as SurvivalCurves
from ._model.saved_model import SavedModel as SavedModel
from ._model.saved_model import load as load
from ._nonparametric.kaplan_meier import survfit as survfit
from ._nonparametric.log_rank import LogRankTest as LogRankTest
from ._nonparametric.log_rank import survdiff as survdiff
from ._penalized.coxnet import coxnet as coxnet
from ._penalized.cross_validation import CoxCV as CoxCV
from ._penalized.cv_coxnet import cv_coxnet as cv_coxnet
from ._penalized.fit import PenalizedFit as PenalizedFit
from ._penalized.path import CoxPath as CoxPath
from ._resampling.shrinkage import ShrunkFit as ShrunkFit
from ._resampling.stability import StabilitySelection as StabilitySelection
from ._resampling.stability import stability_selection as stability_selection
from ._resampling.validation import Validation as Validation
from ._resampling.validation import validate as validate
from ._selection.comparisons import add1 as add1
from ._selection.comparisons import anova as anova
from ._selection.comparisons import compare as compare
from ._selection.comparisons import drop1 as drop1
from ._selection.stepwise import step as step
from ._selection.subsets import BestSubsets as BestSubsets
from ._selection.subsets import best_subset as best_subset

__all__ = sorted(name for name in dir() if not name.startswith("_"))

for _name in __all__:
    if callable(_public := globals()[_name]):
        # So that it prints, and pickles, by the name that users know.
        _public.__module__ = __name__
        globals()[_name] = _public if isinstance(_public, type) else _with_spelling_hints(_public)
