import re

import pytest

import riskset as rs
from datasets import load
from helpers import assert_close
from reference import stored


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
