import pytest

from reference import stored
from reference.agreement import check_formula


@pytest.mark.parametrize(("case", "answer"), stored("formula"))
def test_formula_gives_the_model_that_r_does(case, answer):
    check_formula(case, answer)
