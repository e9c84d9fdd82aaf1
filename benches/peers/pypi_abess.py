"""abess's splicing, over the same sizes and on all cores."""

import abess
import numpy as np

from exchange import serve


def splicing(d):
    x, y = np.asfortranarray(d.x), np.column_stack([d.time, d.event])
    model = abess.CoxPHSurvivalAnalysis(support_size=range(d.max_terms + 1), thread=0)
    return lambda: model.fit(x, y), None


serve({"splicing": splicing}, abess.__version__)
