import matplotlib
import pytest

import riskset

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _docstring_names(doctest_namespace):
    doctest_namespace["rs"] = riskset
