"""formulaic's ModelMatrix as `x`."""

import pickle

import formulaic
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close

FRAME = load("smoking")
TERMS = "grp * age + employment + gender"
Y = rs.Surv(FRAME.ttr, FRAME.relapse)


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
def test_it_is_the_formula_with_whole_terms(output, tmp_path):
    x = formulaic.model_matrix(TERMS, FRAME, output=output)
    fit, expected = rs.coxph(x, Y), rs.coxph(f"Surv(ttr, relapse) ~ {TERMS}", FRAME)
    assert fit.terms == expected.terms
    assert list(fit.coef.index) == list(x.model_spec.column_names[1:])
    assert_close(fit.coef, expected.coef, 1e-9)
    for table in (rs.anova, rs.drop1, lambda fit: rs.cox_zph(fit).table):
        assert table(fit).index.equals(table(expected).index)
        assert_close(table(fit), table(expected))
    copy = pickle.loads(pickle.dumps(fit))
    assert rs.step(copy).terms == rs.best_subset(fit).best.terms == rs.step(expected).terms
    assert_close(copy.update("~ . - employment").aic, expected.update("~ . - employment").aic)
    fit.save(tmp_path / "model.json")
    for model in (fit, rs.load(tmp_path / "model.json")):
        new = x.model_spec.get_model_matrix(FRAME.head(3))
        assert_close(model.predict(new), expected.predict(FRAME.head(3)), 1e-9)


def test_its_calls_are_labels_and_are_never_run():
    x = formulaic.model_matrix("C(race, contr.sum) + np.log(age) + {age ** 2}", FRAME)
    assert rs.coxph(x, Y).terms == ["C(race, contr.sum)", "np.log(age)", "`age ** 2`"]
    path = rs.coxnet(x, Y, penalty_factor={"C(race, contr.sum)": 0})
    assert path.at(10).refit().df == 3


def test_two_sides_are_refused():
    with pytest.raises(rs.DataError, match=r"\.rhs"):
        rs.coxph(formulaic.model_matrix("ttr ~ age", FRAME), Y)
