import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import riskset as rs
from datasets import load
from helpers import assert_close, quiet

NASTY = "<script>$\\bad{$&"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@cache
def results():
    frame = load("random/1").replace({"a": {"q": NASTY}}).rename(columns={"x1": NASTY})
    formula = "Surv(stop, event) ~ x0 + a + `" + NASTY.replace("\\", "\\\\") + "`"
    with quiet():
        fit, cv = rs.coxph(formula, frame), rs.cv_coxnet(formula, frame)
        return {
            "fit": fit,
            "summary": fit.summary(),
            "km": rs.survfit("Surv(stop, event) ~ a", frame),
            "curves": fit.survfit(frame.set_index("a", drop=False).head(4)),
            "survdiff": rs.survdiff("Surv(stop, event) ~ a", frame),
            "zph": rs.cox_zph(fit),
            "cv": cv,
            "path": cv.path,
            "penalised": cv.at(0.001),
            "concordance": rs.concordance(fit),
            "roc": rs.time_roc(fit, times=2),
            "brier": rs.brier(fit, times=[1, 2]),
            "subsets": rs.best_subset(fit),
            "validation": rs.validate(rs.step(fit), n_boot=5),
            "many": rs.coxph_many("Surv(stop, event) ~ x0", frame, by="a"),
        }


PLOTTED = ["fit", "km", "curves", "zph", "cv", "path", "roc", "brier", "subsets", "validation"]


@pytest.mark.parametrize(
    "name", [*PLOTTED, "summary", "survdiff", "penalised", "concordance", "many"]
)
def test_results_print_escaped_and_pickle(name):
    result = results()[name]
    html = result._repr_html_()
    assert "<table" in html
    assert "<script>" not in html
    assert ("<script>" in str(result)) == ("&lt;script&gt;" in html)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize("name", PLOTTED)
def test_plots_draw_text_as_text_on_the_given_axes(name):
    ax = plt.subplots()[1]
    assert results()[name].plot(ax=ax) is ax
    assert ax.has_data()
    for figure in (ax.figure, results()[name].plot().figure):
        figure.canvas.draw()


def test_the_forest_shows_reference_levels_and_hazard_ratios():
    fit = rs.coxph("Surv(ttr, relapse) ~ age + employment", load("smoking"))
    ax = fit.plot()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [
        "age",
        "employment",
        "ft",
        "other",
        "pt",
    ]
    points = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "s"]
    assert_close(points, np.exp(np.insert(fit.coef.to_numpy(), 1, 0)))


def test_numbers_at_risk():
    frame = load("smoking")
    ax = rs.survfit("Surv(ttr, relapse) ~ 1", frame).plot()
    written = [text.get_text() for text in ax.texts if text.get_text().isdigit()]
    assert written == [str((frame.ttr >= tick).sum()) for tick in ax.get_xticks()]


def test_thousands_of_coefficients_stay_short_and_legible():
    frame = load("survset/DLBCL")
    path = rs.coxnet("Surv(time, event) ~ .", frame, alpha=0, n_lambda=10)
    assert len(str(path.at(10)).splitlines()) < 55
    for xvar in ("lambda", "norm", "dev"):
        ax = path.plot(xvar)
        ax.figure.canvas.draw()
        boxes = [Text.get_window_extent(text) for text in ax.texts]
        assert len(boxes) == 15
        assert sum(box.count_overlaps(boxes) for box in boxes) == 15


def test_volcano_and_auc_plots():
    frame = load("random/1")
    ax = rs.plot_volcano(rs.screen("Surv(stop, event) ~ 1", frame, ["x0", "x1", "x2"]))
    assert sum(len(line.get_xdata()) for line in ax.lines) == 3
    roc = rs.time_roc(results()["fit"], times=[1, 2, 3])
    assert_close(roc.plot_auc(label=NASTY).lines[0].get_ydata(), roc.auc)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_forest_plot_names_the_level_that_the_others_are_set_against():
    frame = load("smoking").astype(
        {"grp": pd.CategoricalDtype(["none", "combination", "patchOnly"])}
    )
    ax = rs.coxph("Surv(ttr, relapse) ~ grp", frame).plot()
    assert [text.split(" (")[0] for text in texts(ax)[2::2]] == ["reference", "1.83"]


def test_the_numbers_at_risk_leave_out_those_yet_to_enter():
    y = {"start": [0, 20, 20, 20], "stop": [40, 25, 30, 35], "event": 1}
    ax = rs.survfit("Surv(start, stop, event) ~ 1", y).plot()
    counts = dict(zip(ax.get_xticks(), map(int, texts(ax)[2:]), strict=True))
    assert [counts[time] for time in (0, 10, 20, 25, 30, 40)] == [1, 1, 1, 4, 3, 1]


def test_long_labels_of_curves_stay_distinct():
    ax = rs.survfit("Surv(ttr, relapse) ~ grp + employment", load("smoking")).plot()
    assert {"combination, ft", "patchOnly, other"} <= set(texts(ax))


def test_awkward_levels_are_drawn_as_written_and_told_apart():
    long = "a very long description of a treatment, given at the dose of "
    levels = [">=65", "_a", long + "10 mg", long + "20 mg"]
    frame = load("random/1").assign(a=lambda d: np.resize(levels, len(d)))
    legend = rs.survfit("Surv(stop, event) ~ a", frame).plot().get_legend()
    for drawn in (
        [text.get_text() for text in legend.get_texts()],
        [x.get_text() for x in rs.coxph("Surv(stop, event) ~ a", frame).plot().get_yticklabels()],
    ):
        for end in (">=65", "_a", "10 mg", "20 mg"):
            assert sum(text.endswith(end) for text in drawn) == 1


def test_the_numbers_at_risk_follow_a_new_legend():
    ax = rs.survfit("Surv(stop, event) ~ g", load("random/1")).plot(at_risk=True)
    ax.legend(["first", "second"])
    ax.figure.canvas.draw()
    drawn = [text.get_text() for text in ax.figure.findobj(Text)]
    assert drawn.count("first") == drawn.count("second") == 2
