"""A saved model that was altered, with its checksum made right again, is refused or works."""

import hashlib
import json
import tempfile
import warnings
from functools import cache
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import riskset as rs
from datasets import load
from helpers import attempt, quiet, seeded

FRAME = load("random/1").assign(flag=lambda d: d.x1 > 0, level=lambda d: d.a.astype("category"))
JUNK = [None, "x(", -1, 1e300, [], [[]], {}, ["a", "a"]]


@cache
def saved_texts():
    terms = "bs(x0, 4) + relevel(a, 'q') + ordered(whole):flag + interaction(g, level)"
    terms += " + offset(scale(x2) - mean(x3)) + strata(cut(x4, 2))"
    with quiet(), tempfile.TemporaryDirectory() as folder:
        path, texts = Path(folder, "m.json"), []
        for model in (
            rs.coxph(f"Surv(start, stop, event) ~ {terms}", FRAME),
            rs.coxnet(FRAME[["x0", "x1"]], rs.Surv(FRAME.stop, FRAME.event)).at(0.05),
        ):
            model.save(path, bands=True)
            texts.append(path.read_text())
    return [(Path(__file__).parents[1] / "data" / "model_format_1.json").read_text(), *texts]


def places(value, trail=()):
    for key in value if isinstance(value, dict) else range(min(len(value), 3)):
        yield (*trail, key)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*trail, key))


def replace(record, place, value):
    for key in place[:-1]:
        record = record[key]
    record[place[-1]] = value


def opens(saved):
    """Whether the file loads. If it does, every use of it must give an answer or our error."""
    body = json.dumps(saved["model"], sort_keys=True, separators=(",", ":"))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path, new = Path(folder, "m.json"), FRAME.head(3)
        path.write_text(json.dumps({**saved, "sha256": hashlib.sha256(body.encode()).hexdigest()}))
        if (model := attempt(lambda: rs.load(path))) is None:
            return False
        for kind in ("lp", "terms", "expected"):
            attempt(lambda kind=kind: model.predict(new, type=kind, se=True))
        for call in (model.basehaz, lambda: model.survfit(new), lambda: model.survfit().tidy()):
            attempt(call)
        attempt(lambda: rs.brier(model, FRAME, times=2))
        attempt(lambda: model.save(path))
    return True


@pytest.mark.parametrize("junk", JUNK)
def test_each_part_in_turn(junk):
    text, refused = saved_texts()[0], 0
    assert opens(json.loads(text))
    for place in places(json.loads(text)["model"]):
        saved = json.loads(text)
        replace(saved["model"], place, junk)
        refused += not opens(saved)
    assert refused > 20


values = st.recursive(
    st.sampled_from(
        [*JUNK, True, 0, 1, 2, 10**30, 0.5, "nan", "inf", "", "x0", "a", "basis", "log(x0)"]
    ),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["kind", "levels", "a"]), inner)
    ),
    max_leaves=4,
)


@settings(seeded, max_examples=300)
@given(
    st.integers(0, 2), st.lists(st.tuples(st.integers(0, 10**6), values), min_size=1, max_size=3)
)
@example(1, [(163554, None)])
@example(1, [(7747, {}), (529777, None)])
@example(0, [(250000, ["a", "a"])])
@example(2, [(149800, {"kind": None})])
def test_several_parts_at_once(which, changes):
    saved = json.loads(saved_texts()[which])
    for position, value in changes:
        known = list(places(saved["model"]))
        replace(saved["model"], known[position % len(known)], json.loads(json.dumps(value)))
    if opens(saved):
        assert not opens({**saved, "version": 3})
