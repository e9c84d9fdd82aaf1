"""riskset's side. A task returns its calls by interface."""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars

import riskset as rs
from exchange import Fresh, digest, formula, frame_and_terms, measure, read, ready
from memory import peak_megabytes
from riskset.sklearn import CoxNet, CoxNetCV, CoxPH


def response(d):
    return rs.Surv(d.time, d.event) if d.start is None else rs.Surv(d.start, d.time, d.event)


def _inputs(d):
    """By interface: the first two arguments of a fit, its strata, and the same rows as new data."""

    def matrix(x):
        return lambda: (x, response(d)), d.stratum, x

    def table(rows):
        return lambda: (text, rows), None, rows

    if hasattr(d.x, "indptr"):
        return {"arrays": matrix(d.x), "CSR": matrix(d.x.tocsr())}
    frame, terms = frame_and_terms(d)
    text = formula(d, terms)
    inputs = {"arrays": matrix(d.x), "Fortran": matrix(np.asfortranarray(d.x))}
    return inputs | {"pandas": table(frame), "polars": table(polars.from_pandas(frame))}


def _interfaces(d, function, estimator=None, **options):
    calls = {
        name: lambda given=given, strata=strata: function(*given(), strata=strata, **options)
        for name, (given, strata, _) in _inputs(d).items()
    }
    if estimator:
        calls["sklearn"] = lambda: estimator().fit(d.x, response(d), strata=d.stratum)
    return calls


def _path(d):
    options = {"alpha": d.alpha, **d.grid}
    if d.group_size > 1:
        options["groups"] = np.arange(d.p) // d.group_size
    if d.penalty != "lasso":
        options["penalty"] = d.penalty
    return _interfaces(d, rs.coxnet, **options)


def _cross_validation(d, **options):
    return _interfaces(d, rs.cv_coxnet, partial(CoxNetCV, **options), **options)


def _on_new_rows(call, by_estimator=None, *, has_follow_up=False):
    """As `_after_fit`, for a call that reads data: through each interface."""

    def task(d):
        inputs = _inputs(d)

        def through(given, _, rows):
            return Fresh(lambda: rs.coxph(*given()), lambda fit: call(fit, rows))

        names = ["pandas", "polars"] + ["arrays", "Fortran"] * (not has_follow_up)
        calls = {name: through(*inputs[name]) for name in names}
        if by_estimator:
            calls["sklearn"] = Fresh(
                lambda: CoxPH().fit(d.x, response(d)), lambda model: by_estimator(model, d.x)
            )
        return calls

    return task


def _on_frames(d, call):
    frame, terms = frame_and_terms(d)
    other = polars.from_pandas(frame)
    return {"pandas": lambda: call(frame, terms), "polars": lambda: call(other, terms)}


def _after_fit(d, call):
    """The fit is not timed. Each run gets a new one, which has cached nothing."""
    frame, terms = frame_and_terms(d)
    return {
        "pandas": Fresh(partial(rs.coxph, formula(d, terms), frame), lambda fit: call(fit, frame))
    }


def _splicing(d):
    def search(frame, terms):
        empty = rs.coxph(formula(d, "1"), frame)
        return rs.best_subset(
            empty, f"~ {terms}", method="splicing", max_terms=d.max_terms
        ).best.coef

    return _on_frames(d, search)


def _with_fit(call):
    """For what a peer works out during its fit, or caches on it: the fit is timed on both sides."""
    return lambda d: _on_frames(d, lambda frame, terms: call(rs.coxph(formula(d, terms), frame)))


def _printed_summary(fit):
    summary = fit.summary()
    repr(summary)
    return summary


def _times(d):
    return np.quantile(d.time, np.linspace(0.05, 0.9, 100)) + 0.5


def _time_roc(d):
    times = _times(d)
    return {"arrays": lambda: rs.time_roc(response(d), d.risk, times=times).auc}


def _brier(d):
    # Whole days: R moves each censoring half a day later, and so misjudges a time in between.
    times = np.ceil(_times(d))
    return _after_fit(d, lambda fit, frame: rs.brier(fit, times=times))


def _step(d):
    def call(frame, terms):
        return rs.step(rs.coxph(formula(d, "1"), frame), f"~ {terms}")

    return _on_frames(d, call)


def _many(d):
    return _on_frames(d, lambda frame, terms: rs.coxph_many(formula(d, terms), frame, by="subject"))


def _screen(d):
    frame, terms = frame_and_terms(d)
    text, follow_up, names = formula(d, "1"), frame[["time", "event"]], terms.split(" + ")
    features = {"arrays": d.x, "Fortran": np.asfortranarray(d.x)}
    frames = {"pandas": frame, "polars": polars.from_pandas(frame)}
    return {name: partial(rs.screen, text, follow_up, x) for name, x in features.items()} | {
        name: partial(rs.screen, text, own, names) for name, own in frames.items()
    }


def _two_fits(call):
    """The model of the first column alone, and that of all."""

    def task(d):
        frame, terms = frame_and_terms(d)

        def make():
            return [rs.coxph(formula(d, own), frame) for own in ("x0", terms)]

        return {"pandas": Fresh(make, lambda fits: call(*fits))}

    return task


def _off_grid(d):
    make = partial(rs.coxnet, d.x, response(d))
    return {"arrays": Fresh(make, lambda path: path.at(LAMBDA).predict(d.x))}


def _save_and_load(d):
    def call(fit, frame):
        fit.save(d.folder / "model.json")
        return rs.load(d.folder / "model.json")

    return _after_fit(d, call)


LAMBDA = 0.02
DAYS = [30, 180, 365]
AFTER_FIT = {
    "score_residuals": lambda fit, frame: fit.residuals("score"),
    "dfbeta": lambda fit, frame: fit.residuals("dfbeta"),
    "schoenfeld": lambda fit, frame: fit.residuals("schoenfeld"),
    "zph": lambda fit, frame: rs.cox_zph(fit).table,
    "anova": lambda fit, frame: rs.anova(fit),
    "drop1": lambda fit, frame: rs.drop1(fit),
    "update": lambda fit, frame: fit.update("~ . - x0"),
    "best_subset": lambda fit, frame: rs.best_subset(fit),
    "validate": lambda fit, frame: rs.validate(rs.step(fit)),
}
TASKS = {
    "formula": lambda d: _on_frames(d, lambda frame, terms: rs.coxph(formula(d, terms), frame)),
    "coxph": lambda d: _interfaces(d, rs.coxph, CoxPH),
    "robust": lambda d: _interfaces(
        d, lambda *given, **more: rs.coxph(*given, cluster=d.subject, **more).se
    ),
    "path": _path,
    "splicing": _splicing,
    "one_lambda": lambda d: _interfaces(d, rs.coxnet, partial(CoxNet, LAMBDA), lambdas=[LAMBDA]),
    "off_grid": _off_grid,
    "cv": lambda d: _cross_validation(d, early_stop=d.early_stop),
    "cv_by_concordance": lambda d: _cross_validation(d, early_stop=False, measure="C"),
    "summary": _with_fit(_printed_summary),
    "martingale": _with_fit(lambda fit: fit.residuals()),
    "basehaz": _with_fit(lambda fit: fit.basehaz()),
    "risk_scores": _on_new_rows(lambda fit, rows: fit.predict(rows), CoxPH.predict),
    "predict": _on_new_rows(lambda fit, rows: fit.predict(rows, se=True)),
    "expected": _on_new_rows(
        lambda fit, rows: fit.predict(rows, type="expected", se=True), has_follow_up=True
    ),
    "curves": _on_new_rows(lambda fit, rows: fit.survfit(rows[:20]).tidy()),
    "survival_at_times": _on_new_rows(
        lambda fit, rows: fit.survfit(rows[:2000]).at(DAYS),
        lambda estimator, x: estimator.predict_survival(x[:2000], DAYS),
    ),
    "concordance_on_new_rows": _on_new_rows(rs.concordance, has_follow_up=True),
    "add1": _two_fits(rs.add1),
    "nested_anova": _two_fits(rs.anova),
    "compare": _two_fits(rs.compare),
    "save_and_load": _save_and_load,
    "step": _step,
    "many": _many,
    "screen": _screen,
    "concordance": lambda d: {
        "arrays": lambda: rs.concordance(response(d), d.risk, method="uno" if d.uno else "harrell")
    },
    "time_roc": _time_roc,
    "brier": _brier,
    "kaplan_meier": lambda d: _on_frames(
        d, lambda frame, terms: rs.survfit(formula(d, "arm"), frame).tidy()
    ),
    "survdiff": lambda d: _on_frames(d, lambda frame, terms: rs.survdiff(formula(d, "arm"), frame)),
} | {name: partial(_after_fit, call=call) for name, call in AFTER_FIT.items()}


def calls(d):
    warnings.simplefilter("ignore", rs.RisksetWarning)
    return TASKS[d.task](d)


def _columns(*names):
    return lambda table: [table[list(names)]]


def _summary(summary):
    concordance = summary.concordance
    estimates = summary.coefficients[["coef", "se(coef)"]]
    ratio_test = summary.tests["chisq"].iloc[0]
    return estimates, summary.hazard_ratios, concordance.estimate, concordance.se, ratio_test


#: By task: the parts of a result that are set beside R's. `peers/r.R` reads the same from its own.
READERS = {
    **dict.fromkeys(("formula", "coxph", "update"), lambda fit: (fit.coef, fit.se)),
    **dict.fromkeys(("concordance", "concordance_on_new_rows"), lambda c: (c.estimate, c.se)),
    **dict.fromkeys(("anova", "nested_anova"), _columns("loglik", "chisq", "df", "p")),
    **dict.fromkeys(("drop1", "add1"), _columns("df", "aic")),
    **dict.fromkeys(
        ("curves", "kaplan_meier"), _columns("time", "n_risk", "estimate", "conf_low", "conf_high")
    ),
    "compare": _columns("df", "aic", "bic", "concordance"),
    "screen": _columns("coef"),
    "basehaz": _columns("hazard", "time"),
    "step": lambda fit: (fit.coef, fit.se, fit.aic),
    "many": lambda fits: [fits.tidy()[["estimate", "std_error"]]],
    "summary": _summary,
    "save_and_load": lambda model: [model.coef],
    "survdiff": lambda test: (test.table["expected"], test.chisq, test.p),
    "brier": lambda result: [result.score],
    "best_subset": lambda found: [
        found.table.query("size > 0").sort_values(["size", "aic"])["aic"]
    ],
}
#: Each side draws its own resamples, so there is nothing to compare. The folds of a
#: cross-validation are random too, but its path on all the rows is checked.
RANDOM = ("validate",)


def comparable(task, result):
    """What is set beside a peer's answer, or checked by the KKT conditions."""
    if isinstance(path := getattr(result, "path", result), rs.CoxPath):
        return {"lambdas": path.lambdas.to_numpy(), "coefs": path.coefs.to_numpy()}
    if task in RANDOM:
        return {}
    # Without a reader, the result is a vector or a table, and all of it counts.
    return {"columns": digest(*(READERS[task](result) if task in READERS else [result]))}


if __name__ == "__main__":
    d = read(Path(sys.argv[1]))
    main = next(iter(calls(d).values()))
    ready(main)()
    print(peak_megabytes(ready(main)) if sys.argv[2] == "memory" else measure(main, d.seconds)[0])
