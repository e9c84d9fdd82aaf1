"""Files of format 1 predict what the riskset that wrote them did."""

import json

import pytest

import riskset as rs
from format_1 import FOLDER, MODELS, answers, new_rows
from helpers import assert_close, quiet

EXPECTED = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_an_old_file_opens_whole(name):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 1
    model = rs.load(FOLDER / f"{name}.json")
    with quiet():
        names, *tables = answers(model, name)
    assert names == EXPECTED[name][0]
    for found, expected in zip(tables, EXPECTED[name][1:], strict=True):
        assert_close(found, expected, 1e-11, floor=1e-13)


@pytest.mark.parametrize("name", MODELS)
def test_saved_again_it_reads_rows_as_it_did(tmp_path, name):
    old, new = rs.load(FOLDER / f"{name}.json"), new_rows(name)
    old.save(tmp_path / "again.json")
    with quiet():
        found = rs.load(tmp_path / "again.json").predict(new, reference="zero")
        assert_close(found, old.predict(new, reference="zero"), 1e-12)
