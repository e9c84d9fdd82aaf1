import json
from pathlib import Path

import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet

FORMULA = (
    "Surv(stop, event) ~ ns(x0, 3) + poly(x1, 2) + a * scale(x2) + cut(x3, 2) + strata(g) + "
    "offset(off)"
)
FORMAT_1 = Path(__file__).parents[1] / "data" / "model_format_1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def assert_curves_close(model, fit, new):
    """The saved baseline is rounded; test_disclosure.py holds it to the standard error."""
    assert_close(model.survfit(new).at([1, 5]), fit.survfit(new).at([1, 5]), 0.005, floor=0.005)


def test_a_loaded_model_predicts_identically(path):
    frame = load("random/1")
    with quiet():
        fit = rs.coxph(FORMULA + " + I(2 * scale(x2))", frame)
    fit.save(path)
    model, new = rs.load(path), frame.head(7)
    assert model.coef.equals(fit.coef)
    for kind in ("lp", "risk", "terms"):
        assert model.predict(new, type=kind, se=True).equals(fit.predict(new, type=kind, se=True))
    assert_curves_close(model, fit, new)
    assert "conf_low" not in model.survfit(new).tidy()
    fit.save(path, bands=True)
    rs.load(path).save(path, bands=True)
    assert rs.load(path).predict(new, type="expected").equals(fit.predict(new, type="expected"))
    assert rs.load(path).survfit(new).tidy([1, 5]).equals(fit.survfit(new).tidy([1, 5]))
    rs.load(path).save(path)
    assert "conf_low" not in rs.load(path).survfit(new).tidy()


def test_penalised_and_matrix_models_are_saved(path):
    frame = load("random/1")
    x = frame[["x0", "x1", "x2"]].to_numpy()
    fit = rs.coxnet(x, rs.Surv(frame.stop, frame.event)).at(0.1)
    fit.save(path)
    assert rs.load(path).predict(x).equals(fit.predict(x))
    assert_curves_close(rs.load(path), fit, x)


def test_no_training_row_is_written(path):
    frame = load("random/2").assign(
        secret=lambda d: "name" + d.index.astype(str), site=lambda d: d.index // 3
    )
    frame.loc[0, ["site", "x0"]] = [-1, 0.123456789]
    rs.coxph("Surv(stop, event) ~ x0 + x1 + strata(site) + cluster(secret)", frame).save(path)
    assert "0.123456789" not in path.read_text()
    assert "name1" not in path.read_text()
    assert json.loads(path.read_text())["model"]["baseline"]["means"] is None


def test_format_1_still_opens():
    model, frame = rs.load(FORMAT_1), load("random/1")
    fit = rs.coxph(FORMULA, frame)
    assert_close(model.predict(frame, se=True), fit.predict(frame, se=True))
    assert_close(model.survfit(frame).at([1, 5]), fit.survfit(frame).at([1, 5]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[]", "not a model"),
        (lambda text: text.replace('"version":1', '"version":3'), "newer"),
        (lambda text: text.replace('"coef":[', '"coef":[1,'), "damaged"),
    ],
)
def test_damaged_files_are_refused(path, damage, message):
    path.write_text(damage(FORMAT_1.read_text()))
    with pytest.raises(rs.DataError, match=message):
        rs.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    fit = rs.coxph(np.arange(6.0) % 2, rs.Surv(np.arange(6), np.ones(6)))
    path.write_text("old")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"model\.json"):
        fit.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x0", {"cluster": "secret"}),
        ("x0 + cluster(factor(secret))", {}),
        ("x0 + cluster(interaction(secret, g))", {}),
        ("x0 + secret - secret", {}),
        ("x0", {"subset": 'secret != "name0"'}),
    ],
)
def test_levels_that_prediction_does_not_read_are_not_written(path, terms, options):
    frame = load("random/2").assign(
        secret=lambda d: ("name" + d.index.astype(str)).astype("category")
    )
    for model in (rs.coxph, lambda *given, **options: rs.coxnet(*given, **options).at(0.01)):
        fit = model(f"Surv(stop, event) ~ {terms}", frame, **options)
        fit.save(path)
        assert "name1" not in path.read_text()
        assert rs.load(path).predict(frame).equals(fit.predict(frame))


def test_an_identifier_that_the_lasso_passed_over_is_not_written(path):
    frame = load("random/2").assign(secret=lambda d: "name" + d.index.astype(str))
    formula = "Surv(stop, event) ~ secret + x0 + a"
    fit = rs.coxnet(formula, frame, penalty_factor={"secret": np.inf}).at(0.05)
    fit.save(path)
    assert "name1" not in path.read_text()
    assert rs.load(path).coef.equals(fit.coef[["x0", "aq", "ar"]])
    assert_curves_close(rs.load(path), fit, frame)
