"""A sheet as people keep it gives the clean fit, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close

SHEET = load("sheet")
Y = "Surv(time, status) ~ "
CLEAN = [0.842459, 0.633307]


def fit(terms, data=SHEET, **options):
    return rs.coxph(Y + terms, data, **options)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
@pytest.mark.parametrize(
    "term", ["arm", "arm_space", "factor(arm_space)", 'relevel(factor(arm_space), "control")']
)
def test_surrounding_space_is_no_part_of_a_label(term, convert):
    assert_close(fit(f"{term} + x", convert(SHEET)).coef, CLEAN)


def test_space_is_trimmed_wherever_a_label_is_read():
    assert_close(fit("x + strata(arm_space)").coef, fit("x + strata(arm)").coef, 1e-12)
    assert_close(fit("x", strata="arm_space").coef, fit("x + strata(arm)").coef, 1e-12)
    assert list(rs.coxph_many(Y + "x", SHEET, by="arm_space")) == ["control", "drug"]
    assert fit("x", subset='arm_space == "drug"').n == (SHEET.arm == "drug").sum()
    spaced = SHEET.assign(arm=SHEET.arm_space)
    assert fit("arm + x").predict(spaced).equals(fit("arm + x").predict(SHEET))
    assert len(rs.survfit(Y + "arm_space", SHEET).median()) == 2


def test_identifiers_are_trimmed_and_otherwise_left_alone():
    assert_close(fit("arm + x", cluster="id_space").se, [0.303568, 0.113478], 5e-6)
    cased = SHEET.assign(id=[f"{'pP'[k % 2]}{k // 2}" for k in range(len(SHEET))])
    assert_close(fit("x", cased, cluster="id").se, fit("x", robust=True).se, 1e-12)


@pytest.mark.parametrize("call", [rs.coxph, rs.survfit, rs.survdiff, rs.coxnet])
def test_labels_that_differ_in_case_are_refused(call):
    with pytest.raises(rs.DataError, match=r"arm_case.*'Drug'.*factor\(arm_case, levels = c\("):
        call(Y + "arm_case", SHEET)


def test_declared_levels_are_taken_as_they_are():
    assert fit("arm_case", SHEET.astype({"arm_case": "category"})).df == 2
    typed = SHEET.assign(gene=np.resize(["AA", "Aa", "NA"], len(SHEET)))
    assert fit('factor(gene, levels = c("AA", "Aa", "NA"))', typed).df == 2


@pytest.mark.parametrize("mark", ["[Not Available]", "NA", "n/a", "--", ".", "?"])
def test_a_mark_for_a_missing_value_is_no_level(mark):
    with pytest.raises(
        rs.DataError, match=r"stage has the level .* looks like a missing"
    ) as caught:
        fit("stage", SHEET.replace({"stage": {"[Not Available]": mark}}))
    assert repr(mark) in str(caught.value)


@pytest.mark.parametrize("word", ["None", "Unknown"])
def test_none_and_unknown_are_levels(word):
    assert fit("stage", SHEET.replace({"stage": {"[Not Available]": word}})).n == len(SHEET)


def test_text_that_matches_no_value_is_refused():
    with pytest.raises(rs.DataError, match=r"alvie.*'alive', 'dead'"):
        rs.coxph('Surv(time, vital != "alvie") ~ x', SHEET)
    with pytest.raises(rs.DataError, match="Dead"):
        rs.survfit('Surv(time, vital == "Dead") ~ 1', SHEET)


@pytest.mark.parametrize("status", ["status == 2", "status != 2"])
def test_a_status_code_that_matches_no_value_is_refused(status):
    for call in (rs.survfit, lambda *model: rs.coxph_many(*model, by="site")):
        with pytest.raises(rs.DataError, match="2 matches no value of status"):
            call(f"Surv(time, {status}) ~ arm", SHEET)
    assert rs.survfit("Surv(time, status == 1) ~ 1", SHEET.assign(status=0)).at(9).iloc[0, 0] == 1


def test_text_is_matched_on_all_rows_and_not_in_new_ones():
    model = fit('I(site == "north") + x')
    assert np.isfinite(model.predict(SHEET[SHEET.site == "south"])).all()
    formula = 'Surv(time, vital == "dead") ~ 1'
    assert rs.survfit(formula, SHEET, subset="status == 0").tidy()["n_event"].sum() == 0


@pytest.mark.parametrize("column", ["vital", "os"])
def test_the_hint_for_a_status_lists_the_values_and_picks_none(column):
    counts = ", ".join(map(str, SHEET[column].value_counts().sort_index()))
    with pytest.raises(rs.DataError, match=rf"in {counts} rows.* {column} == \.\.\."):
        rs.coxph(f"Surv(time, {column}) ~ x", SHEET)


def test_the_zeros_of_a_sas_transport_file():
    read = SHEET.assign(CNSR=SHEET.CNSR.replace(0, 5.397605346934028e-79))
    with pytest.raises(rs.DataError, match=r"CNSR == 0 or CNSR == 1|CNSR == \.\.\."):
        rs.coxph("Surv(time, CNSR) ~ x", read)
    assert_close(rs.coxph("Surv(time, CNSR == 0) ~ arm + x", read).coef, CLEAN)


def test_text_is_never_a_slope():
    text = pd.read_csv(io.StringIO(SHEET.to_csv(index=False)), dtype=str)
    with pytest.raises(rs.DataError, match=r"factor\(icd\) or as.numeric\(icd\)"):
        fit("icd", text)
    assert fit("factor(icd)", text).df == SHEET.icd.nunique() - 1
    assert_close(fit("arm + as.numeric(x)", text).coef, CLEAN)
    assert_close(fit("log(icd)", text).coef, fit("log(icd)").coef, 1e-12)


def test_bands_are_set_against_the_first():
    banded = SHEET.assign(band=pd.cut(SHEET.x, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]))
    expected = fit("I(x > -0.5 & x <= 0.5) + I(x > 0.5)").coef
    assert list(fit("band", banded).coef.index) == ["bandmid", "bandhigh"]
    assert_close(fit("band", banded).coef, expected, 1e-9)
    for term in ("ordered(band)", "C(band, poly)"):
        assert list(fit(term, banded).coef.index) == [f"{term}.L", f"{term}.Q"]


def test_the_reference_is_the_first_level_that_has_rows():
    declared = SHEET.astype({"arm": pd.CategoricalDtype(["placebo", "control", "drug"])})
    found = fit("arm + x", declared).coef
    assert list(found.index) == ["armdrug", "x"]
    assert_close(found, CLEAN)


def test_an_undefined_value_is_refused_unless_it_is_discarded():
    with pytest.raises(rs.DataError, match=r"log\(change\) is undefined"):
        fit("log(change)")
    assert fit("ifelse(change > 0, log(change), 0)").n == len(SHEET)
    assert fit("log(change)", subset="change > 0").n == (SHEET.change > 0).sum()


@pytest.mark.parametrize("terms", ["x + x:time", "log(time)", "x + I(time > 30)"])
def test_a_time_cannot_predict_itself(terms):
    with pytest.raises(rs.FormulaError, match=r"tt\(\)"):
        fit(terms)
    with pytest.raises(rs.FormulaError, match=r"tt\(\)"):
        rs.coxph(f"Surv(entry, time, status) ~ {terms}", SHEET.assign(entry=0.5))


def test_what_a_time_is_made_from_can_predict_it():
    aged = SHEET.assign(age=60 + SHEET.x, exit=60 + SHEET.x + SHEET.time, start=0)
    assert_close(rs.coxph("Surv(exit - age, status) ~ arm + age", aged).coef, CLEAN)
    split = load("random/1")
    assert rs.coxph("Surv(start, stop, event) ~ x0 + x0:stop", split).df == 2


def test_a_random_effect_is_refused():
    with pytest.raises(rs.FormulaError, match=r"frailty\("):
        fit("x + (1 | id)", SHEET.assign(id=np.arange(len(SHEET)) // 2))


def test_losing_over_a_third_of_the_rows_is_said_at_once():
    with pytest.warns(rs.DataWarning, match="change") as caught:
        fit("arm + change", SHEET.assign(change=SHEET.change.mask(SHEET.index < 30)))
    assert "30 of the 80" in str(caught[0].message)
    assert fit("arm + change", SHEET.assign(change=SHEET.change.mask(SHEET.index < 20))).n == 60


def test_a_curve_ends_with_its_follow_up():
    last = SHEET.time.max()
    for curves in (fit("x").survfit(), rs.survfit(Y + "1", SHEET)):
        assert curves.at([last, 3650]).isna().to_numpy().tolist() == [[False, True]]
        assert curves.tidy([3650])[["estimate", "conf_low"]].isna().all(axis=None)
        assert_close(curves.at(3650, extend=True), curves.at(last), 1e-12)
    assert rs.survfit(Y + "1", SHEET.assign(status=1)).at(3650).iloc[0, 0] == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda data: rs.coxph(Y + "x", data, cluster="one"),
        lambda data: rs.screen(Y + "x", data, ["change"], cluster="one"),
        lambda data: rs.survfit(Y + "1", data, cluster="one"),
        lambda data: rs.concordance(rs.Surv(data.time, data.status), data.x, cluster=data.one),
    ],
)
def test_one_cluster_is_refused(call):
    with pytest.raises(rs.DataError, match="cluster"):
        call(SHEET.assign(one=1))


def test_robust_errors_on_start_stop_rows_need_a_subject():
    with pytest.raises(rs.DataError, match="cluster"):
        rs.coxph("Surv(start, stop, event) ~ x0", load("random/1"), robust=True)


def test_the_printed_call_shows_what_shaped_the_fit():
    data = SHEET.assign(w=1 + SHEET.index % 2)
    shaped = fit("x", data, strata="site", subset="x > -1", weights="w", ties="breslow")
    call = str(shaped).split("\n\n")[0]
    assert all(part in call for part in ("strata", "site", "x > -1", "weights", "breslow"))
    assert "80 x 1" in str(rs.coxph(SHEET[["x"]].to_numpy(), rs.Surv(SHEET.time, SHEET.status)))


@pytest.mark.parametrize(
    ("call", "keyword", "ours"),
    [
        (rs.coxph, "method", "ties="),
        (rs.coxph, "na.action", "Leave it out"),
        (rs.cv_coxnet, "nfolds", "n_folds="),
        (rs.cv_coxnet, "foldid", "folds="),
    ],
)
def test_a_keyword_of_r_gets_our_spelling(call, keyword, ours):
    with pytest.raises(TypeError, match=ours):
        call(Y + "x + change", SHEET, **{keyword: None})


def test_a_column_picked_with_a_dollar_gets_our_spelling():
    with pytest.raises(rs.FormulaError, match=r"[Ww]rite time\b"):
        rs.coxph("Surv(lung$time, status) ~ x", SHEET)


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_the_wrong_separator_is_named(separator):
    text = SHEET.to_csv(index=False, sep=separator)
    with pytest.raises(rs.FormulaError, match="separator"):
        fit("x", pd.read_csv(io.StringIO(text)))


def test_a_title_above_the_header_is_named():
    text = "Trial of the drug" + "," * (SHEET.shape[1] - 1) + "\n" + SHEET.to_csv(index=False)
    with pytest.raises(rs.FormulaError, match="title"):
        fit("x", pd.read_csv(io.StringIO(text)))
