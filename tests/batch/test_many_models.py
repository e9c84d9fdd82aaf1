import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close, quiet


def by_loop(formula, frame, names, **options):
    rows = []
    for name in names:
        complete = frame[[*frame.columns[:12], name]].loc[
            frame[name].notna(), lambda d: ~d.columns.duplicated()
        ]
        base, fit = (
            rs.coxph(text, complete, **options) for text in (formula, f"{formula} + {name}")
        )
        estimate = fit.tidy().set_index("term").loc[name]
        design_effect = fit.vcov.loc[name, name] / fit.naive_vcov.loc[name, name]
        rows.append(
            [
                *estimate[["estimate", "std_error", "p_value"]],
                stats.chi2.sf(2 * (fit.loglik - base.loglik) / design_effect, 1),
                fit.n,
            ]
        )
    return rows


@pytest.mark.parametrize("terms", ["1", "num_gene_1 + I(num_gene_2 > 0)"])
@pytest.mark.parametrize("with_missing", [False, True])
def test_screen_is_a_loop_over_coxph(terms, with_missing):
    frame, formula = load("survset/DLBCL"), f"Surv(time, event) ~ {terms}"
    if with_missing:
        holes = np.random.default_rng(0).uniform(size=frame.shape) < 0.02
        frame = frame.mask(holes & (np.arange(frame.shape[1]) > 1))
    names = list(frame.columns[4:])
    table = rs.screen(formula, frame, names)
    assert (table["status"] == "ok").all()
    found, expected = table.loc[names[::50]], np.array(by_loop(formula, frame, names[::50]))
    # Among so many genes, some have a coefficient that is all but zero.
    assert_close(found["coef"], expected[:, 0], floor=1e-8)
    assert_close(found[["se", "p_wald", "p_lr", "n"]], expected[:, 1:])
    assert_close(table["q"], stats.false_discovery_control(table["p"]), 1e-12)


def test_screen_with_every_complication():
    frame = load("random/1").set_index("x5").assign(x3=lambda d: d.x3.where(d.x3 < 1))
    frame = frame[["share", *frame.columns.drop("share")]]
    formula = "Surv(start, stop, event) ~ x0 + strata(g) + cluster(id)"
    found = rs.screen(formula, frame, frame[["x2", "x3"]], weights="share", ties="breslow")
    expected = np.array(by_loop(formula, frame, ["x2", "x3"], weights="share", ties="breslow"))
    assert_close(found[["coef", "se", "p_wald", "n"]], expected[:, [0, 1, 2, 4]])
    # The likelihood ratio is scaled by the larger of two design effects; the loop has one.
    assert (found["p_lr"] >= expected[:, 3] * (1 - 1e-6)).all()


def test_a_bad_feature_gets_a_status():
    frame = load("random/1")
    features = {
        "ok": frame.x1,
        "constant": np.where(frame.index % 2, 3, np.nan),
        "aliased": 2 * frame.x0,
        "diverging": 1 - frame.event,
        "no events": frame.x1.where(frame.event == 0),
        "not finite": frame.x1.mask(frame.index == 2, np.inf),
    }
    table = rs.screen("Surv(stop, event) ~ x0", frame, pd.DataFrame(features))
    assert table["status"].tolist() == list(features)
    assert table["q"].notna().tolist() == [True, False, False, True, False, False]
    assert table.loc["diverging", "p_lr"] < 1e-3


@pytest.mark.parametrize("dtype", ["int8", "float32", "int16"])
def test_screen_reads_mapped_and_sparse_matrices(tmp_path, dtype):
    frame = random_frame(1, 300)
    values = np.random.default_rng(0).binomial(2, 0.2, (300, 150))
    np.save(tmp_path / "x.npy", values.astype(dtype))
    expected = rs.screen("Surv(stop, event) ~ a", frame, values.astype(float))
    for features in (
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        sparse.csc_array(values.astype(dtype)),
    ):
        assert rs.screen("Surv(stop, event) ~ a", frame, features).equals(expected)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_groups_are_fitted_as_frames_of_their_own(convert):
    frame, formula = random_frame(1, 600), "Surv(stop, event) ~ ns(x0, 2) + a"
    fits = rs.coxph_many(formula, convert(frame), by=["g", "whole"], weights=frame.share.to_numpy())
    groups = dict(list(frame.groupby(["g", "whole"])))
    assert list(fits) == list(groups)
    for key, rows in groups.items():
        assert_close(
            fits[key].predict(se=True),
            rs.coxph(formula, rows, weights="share").predict(se=True),
            1e-10,
        )
        assert fits[key].x.index.equals(rows.index)
    assert fits.tidy().columns[:3].tolist() == ["g", "whole", "term"]
    assert fits.glance()["n"].tolist() == [len(rows) for rows in groups.values()]
    assert fits["u", 1].update("~ x1").n == len(groups["u", 1])


def test_one_failure_loses_no_other_fit():
    formulas = [
        "Surv(stop, event) ~ x0",
        "Surv(stop, event) ~ nothing",
        "Surv(stop, ~",
        "Surv(stop, event) ~ x0 + I(-x0)",
    ]
    with pytest.warns(rs.RisksetWarning, match="2 of 4 fits failed") as caught:
        fits = rs.coxph_many(formulas, load("random/1"))
    assert len(caught) == 1
    assert (list(fits), list(fits.errors), list(fits.warnings)) == (
        formulas[::3],
        formulas[1:3],
        formulas[3:],
    )
    with quiet():
        assert rs.coxph_many({"bad": formulas[1]}, load("random/1")).tidy().empty


def test_a_censored_group_is_read_by_the_coding_of_the_whole_column():
    frame = load("random/1")
    frame["status"] = np.where(frame.a == "p", 1, frame.event + 1)
    with pytest.warns(rs.RisksetWarning, match="no events"):
        fits = rs.coxph_many("Surv(stop, status) ~ x0", frame, by="a")
    assert list(fits.errors) == ["p"]
    assert fits["q"].n_events == frame.event[frame.a == "q"].sum()


def test_numerals_in_text_are_judged_on_all_groups():
    frame = load("random/1")
    frame["dose"] = np.where(frame.a == "p", frame.whole, frame.x1.round(1) + 0.05)
    typed = frame.assign(dose=frame.dose.map("{:g}".format))
    with pytest.raises(rs.DataError, match=r"factor\(dose\) or as.numeric\(dose\)"):
        rs.coxph_many("Surv(stop, event) ~ dose", typed, by="a")
    found = rs.coxph_many("Surv(stop, event) ~ as.numeric(dose)", typed, by="a")
    expected = rs.coxph_many("Surv(stop, event) ~ dose", frame, by="a")
    assert_close(found.tidy()["estimate"], expected.tidy()["estimate"])


def test_groups_keep_the_repeats_of_a_subset():
    frame, rows = load("random/1"), np.arange(60) % 40
    fits = rs.coxph_many("Surv(stop, event) ~ x0", frame, by="g", subset=rows)
    assert_close(
        fits["u"].coef, rs.coxph("Surv(stop, event) ~ x0", frame.iloc[rows].query("g == 'u'")).coef
    )
