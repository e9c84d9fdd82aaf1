import tracemalloc

import numpy as np
import pytest

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close

FORMULA = "Surv(stop, event) ~ x0 + strata(a)"


def test_rows_keep_their_order_and_labels_under_strata():
    frame = load("random/1")
    fit, new = rs.coxph(FORMULA, frame), frame.iloc[[9, 3, 3, 20, 1]]
    together = fit.survfit(new)
    assert together.at([2, 1]).index.tolist() == [9, 3, 3, 20, 1]
    for k in range(len(new)):
        alone = fit.survfit(new.iloc[[k]])
        assert_close(together.at([2, 1]).iloc[[k]], alone.at([2, 1]), 1e-14)
        table = alone.tidy()
        assert together.median().iloc[k] == table["time"][table["estimate"] <= 0.5].iloc[0]


def test_a_row_without_its_stratum_gets_every_stratum():
    fit = rs.coxph(FORMULA, load("random/1"))
    every = fit.survfit({"x0": [0.0, 1.0]}).at(2)
    assert every.index.tolist() == [(row, level) for row in (0, 1) for level in "pqr"]
    assert_close(every.loc[(1, "q")], fit.survfit({"x0": 1, "a": "q"}).at(2).iloc[0], 1e-14)


def test_a_stratum_without_events_survives():
    frame = load("random/1")
    fit = rs.coxph(FORMULA, frame.assign(event=frame.event * (frame.a != "p")))
    curves = fit.survfit({"x0": 0, "a": "p"})
    assert curves.tidy([5]).iloc[0, 2:].tolist() == [1, 0, 1, 1]
    assert curves.median().isna().all()


def test_a_million_rows_at_a_few_times_stay_small():
    fit = rs.coxph("Surv(stop, event) ~ x0", random_frame(2, 5000))
    new = {"x0": np.linspace(-2, 2, 1_000_000)}
    tracemalloc.start()
    curves = fit.survfit(new)
    shape, peak = curves.at([1, 2, 3]).shape, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shape == (1_000_000, 3)
    assert peak < 200e6
    with pytest.raises(rs.DataError, match="Give a few times"):
        curves.tidy()


def test_log_rank_is_the_score_test_without_ties():
    frame = load("random/2").assign(stop=lambda d: d.stop + d.index * 1e-6)
    formula = "Surv(start, stop, event) ~ a + strata(g)"
    assert_close(
        rs.survdiff(formula, frame).chisq,
        rs.coxph(formula, frame).summary().tests.loc["score", "chisq"],
        1e-10,
    )
