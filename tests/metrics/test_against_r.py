import json
import re

import pytest

import riskset as rs
from datasets import load
from helpers import assert_close
from reference import FOLDER, stored
from reference.agreement import fit_case
from reference.cases import SMOKING


@pytest.mark.parametrize(("case", "answer"), stored("concordance"))
def test_concordance(case, answer):
    frame = load(case["data"])
    # A model whose only coefficient is one has that column as its risk score.
    fit = rs.coxph(case["formula"], frame, weights=case["weights"], init=[1], max_iter=0)
    options = {"method": case["method"], "tau": case["tau"]}
    cluster = re.search(r"cluster\((\w+)\)", case["formula"])
    as_new = rs.concordance(
        fit, frame, weights=case["weights"], cluster=cluster and cluster[1], **options
    )
    for found in (rs.concordance(fit, **options), as_new):
        assert_close([found.estimate, found.se], [answer["estimate"], answer["se"]], 1e-9)
        counts = [
            found.concordant,
            found.discordant,
            found.tied_risk,
            found.tied_time,
            found.tied_both,
        ]
        assert_close(counts, answer["counts"], 1e-9)


@pytest.mark.parametrize(("case", "answer"), stored("brier"))
def test_brier(case, answer):
    fit = fit_case(case)
    as_new = rs.brier(fit, load(case["data"]), times=case["times"], weights=case.get("weights"))
    for found in (rs.brier(fit, times=case["times"]), as_new):
        assert_close(found.score, answer["score"], 1e-8)
        assert_close(found.tidy()["r_squared"], answer["rsquared"], 1e-8)


def test_time_roc_is_timerocs():
    answer = json.loads((FOLDER / "timeroc.json").read_text())
    maximal = rs.coxph(f"Surv(ttr, relapse) ~ {SMOKING}", load("smoking"))
    roc = rs.time_roc(maximal, times=answer["times"])
    other = rs.time_roc(maximal.update("~ ageGroup4 + employment"), times=answer["times"])
    assert_close(roc.auc, answer["auc"], 1e-9)
    assert_close(roc.se, answer["se"], 1e-9)
    assert_close(roc.compare(other)["p"], answer["p_versus_C"], 1e-9)
