import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, assert_digest
from reference import stored
from reference.agreement import CURVE_COLUMNS, check_cox


@pytest.mark.parametrize(("case", "answer"), stored("cox"))
def test_fit_and_all_that_follows_from_it(case, answer):
    check_cox(case, answer)


@pytest.mark.parametrize(("case", "answer"), stored("km"))
def test_kaplan_meier(case, answer):
    curves = rs.survfit(
        case["formula"],
        load(case["data"]),
        weights=case.get("weights"),
        cluster=case.get("cluster"),
    )
    assert_digest(curves.tidy()[CURVE_COLUMNS], answer["curve"])
    assert_close(curves.median(), answer["median"])


@pytest.mark.parametrize(("case", "answer"), stored("survdiff"))
def test_log_rank(case, answer):
    test = rs.survdiff(case["formula"], load(case["data"]), rho=case["rho"])
    assert_close([test.chisq, test.p], [answer["chisq"], answer["p"]], 1e-9)
    assert_close(test.table["expected"], answer["expected"])
