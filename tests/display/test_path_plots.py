from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Annotation, Text

import riskset as rs
from datasets import load


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@cache
def lymphoma(early_stop):
    frame = load("survset/DLBCL").rename(columns=lambda name: name.replace("num_", "WIDE_NAME_MM_"))
    return rs.cv_coxnet("Surv(time, event) ~ .", frame, n_folds=5, early_stop=early_stop)


@pytest.mark.parametrize("early_stop", [True, False])
def test_the_dip_of_the_curve_is_not_flattened_by_its_tail(early_stop):
    cv = lymphoma(early_stop)
    ax, best = cv.plot(), cv.mean.argmin()
    low, high = ax.get_ylim()
    assert high - low < 10 * cv.se[best]
    assert ax.get_xlim()[0] < np.log(cv.lambdas[best + 2])
    assert early_stop or "not shown" in ax.get_xlabel()


@pytest.mark.parametrize("size", [None, (4, 3)])
@pytest.mark.parametrize("xvar", ["lambda", "norm", "dev"])
def test_the_chosen_genes_are_named_inside_the_axes_and_away_from_zero(xvar, size):
    cv = lymphoma(False)
    ax = cv.path.plot(xvar, ax=size and plt.subplots(figsize=size)[1])
    ax.figure.canvas.draw()
    names = [text for text in ax.texts if isinstance(text, Annotation) and text.arrow_patch]
    largest = cv.at("min").coef.abs().nlargest(15)
    assert {text.get_text() for text in names} == set(largest[largest > 0].index)
    assert all(text.xy[1] != 0 for text in names)
    boxes = [Text.get_window_extent(text) for text in names]
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert sum(box.count_overlaps(boxes) for box in boxes) == len(boxes)
