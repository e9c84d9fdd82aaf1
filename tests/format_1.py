"""Models for files of format 1. Run with riskset as it was at 07b7a3f, this writes them again."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import riskset as rs
from datasets import load

FOLDER = Path(__file__).parent / "data" / "format_1"
#: The terms, and whether the file has bands.
MODELS = {
    "bases": ("ns(x0, 3) + bs(x4, df = 4) + poly(x1, 2) + a * scale(x2) + cut(x3, 2)", True),
    "strata": ("x0 + x1 + I(2 * x1) + strata(g) + offset(off)", True),
    "small_strata": ("x0 + strata(site)", False),
    "spaces": ("spaced + x0 + strata(padded) + I(spaced == ' p'):x1", False),
    "untidy": ("cased + marked + text", False),
    "ordered": ("band + empty_first", False),
    "lasso": ("x0 + x1 + x2 + a + g", False),
    "matrix": (None, True),
}


def rows():
    frame = load("random/1")
    odd = frame.index % 2 == 1
    return frame.assign(
        site=frame.index // 4,
        spaced=frame.a.mask(odd & (frame.a == "p"), " p"),
        padded=frame.g + " ",
        cased=frame.g.mask(odd, frame.g.str.upper()),
        marked=frame.a.replace("p", "n/a"),
        text=frame.x1.astype(str),
        band=pd.cut(frame.x0, [-9, -0.5, 0.5, 9]),
        empty_first=pd.Categorical(frame.a, ["none", "p", "q", "r"]),
    )


def new_rows(name):
    return rows()[["x0", "x1"]].head(12).to_numpy() if name == "matrix" else rows().head(12)


def answers(model, name):
    new, has_errors = new_rows(name), name not in ("lasso", "small_strata")
    tables = [model.coef, model.predict(new, se=has_errors), model.predict(new, type="terms")]
    tables += [model.survfit(new).at([1, 5, 1000]), model.basehaz()["hazard"]]
    if MODELS[name][1]:
        tables.append(model.survfit(new).tidy([1, 5, 1000])[["conf_low", "conf_high"]])
    return [list(model.coef.index), *(np.asarray(table, float).tolist() for table in tables)]


def write(name, terms, bands):
    frame, formula = rows(), f"Surv(stop, event) ~ {terms}"
    if name == "matrix":
        fit = rs.coxph(frame[["x0", "x1"]].to_numpy(), rs.Surv(frame.stop, frame.event))
    else:
        fit = rs.coxnet(formula, frame).at(0.08) if name == "lasso" else rs.coxph(formula, frame)
    fit.save(FOLDER / f"{name}.json", bands=bands)
    return answers(rs.load(FOLDER / f"{name}.json"), name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {name: write(name, *model) for name, model in MODELS.items()}
    (FOLDER / "answers.json").write_text(json.dumps(found) + "\n")
