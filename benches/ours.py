"""riskset's side. A task returns its calls by interface."""

import copy
import gc
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import polars

import riskset as rs
from exchange import formula, frame_and_terms, read
from riskset._running import running
from riskset.sklearn import CoxNetCV, CoxPH


def response(d):
    return rs.Surv(d.time, d.event) if d.start is None else rs.Surv(d.start, d.time, d.event)


def _interfaces(d, function, estimator, **options):
    def arrays(x):
        return lambda: function(x, response(d), strata=d.stratum, **options)

    if hasattr(d.x, "indptr"):
        return {"arrays": arrays(d.x), "CSR": arrays(d.x.tocsr())}
    frame, terms = frame_and_terms(d)
    other, text = polars.from_pandas(frame), formula(d, terms)
    calls = {
        "arrays": arrays(d.x),
        "Fortran": arrays(np.asfortranarray(d.x)),
        "pandas": lambda: function(text, frame, **options),
        "polars": lambda: function(text, other, **options),
    }
    return calls | (
        {"sklearn": lambda: estimator().fit(d.x, response(d), strata=d.stratum)}
        if estimator
        else {}
    )


def _on_frames(d, call):
    frame, terms = frame_and_terms(d)
    other = polars.from_pandas(frame)
    return {"pandas": lambda: call(frame, terms), "polars": lambda: call(other, terms)}


def _after_fit(d, call):
    """The fit is not timed. Each run gets a copy of it that has cached nothing."""
    frame, terms = frame_and_terms(d)
    fit = rs.coxph(formula(d, terms), frame)
    return {"pandas": lambda: call(copy.copy(fit), frame)}


def _with_fit(call):
    """For what a peer works out during its fit, or caches on it: the fit is timed on both sides."""
    return lambda d: _on_frames(d, lambda frame, terms: call(rs.coxph(formula(d, terms), frame)))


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
    frame = {"time": d.time, "event": d.event}
    return {"arrays": lambda: rs.screen("Surv(time, event) ~ 1", frame, d.x)}


AFTER_FIT = {
    "score_residuals": lambda fit, frame: fit.residuals("score"),
    "dfbeta": lambda fit, frame: fit.residuals("dfbeta"),
    "schoenfeld": lambda fit, frame: fit.residuals("schoenfeld"),
    "predict": lambda fit, frame: fit.predict(frame, se=True),
    "expected": lambda fit, frame: fit.predict(frame, type="expected", se=True),
    "curves": lambda fit, frame: fit.survfit(frame[:20]).tidy(),
    "zph": lambda fit, frame: rs.cox_zph(fit),
    "anova": lambda fit, frame: rs.anova(fit),
    "drop1": lambda fit, frame: rs.drop1(fit),
    "best_subset": lambda fit, frame: rs.best_subset(fit),
    "validate": lambda fit, frame: rs.validate(rs.step(fit)),
}
TASKS = {
    "formula": lambda d: _on_frames(d, lambda frame, terms: rs.coxph(formula(d, terms), frame)),
    "coxph": lambda d: _interfaces(d, rs.coxph, CoxPH),
    "robust": lambda d: {"arrays": lambda: rs.coxph(d.x, response(d), cluster=d.subject).se},
    "path": lambda d: _interfaces(d, rs.coxnet, None, alpha=d.alpha),
    "cv": lambda d: _interfaces(d, rs.cv_coxnet, CoxNetCV),
    "summary": _with_fit(lambda fit: repr(fit.summary())),
    "martingale": _with_fit(lambda fit: fit.residuals()),
    "basehaz": _with_fit(lambda fit: fit.basehaz()),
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
} | {name: lambda d, call=call: _after_fit(d, call) for name, call in AFTER_FIT.items()}


def calls(d):
    warnings.simplefilter("ignore", rs.RisksetWarning)
    return TASKS[d.task](d)


def on_one_thread(call):
    with running(1):
        return call()


def comparable(task, result):
    """What is set beside a peer's answer, or checked by the KKT conditions."""
    if task in ("formula", "coxph"):
        return {"value": result.coef.to_numpy()}
    if task in ("path", "cv"):
        path = result if task == "path" else result.path
        return {"lambdas": path.lambdas.to_numpy(), "coefs": path.coefs.to_numpy()}
    readers = {
        "step": lambda: result.aic,
        "screen": lambda: result["coef"],
        "concordance": lambda: [result.estimate, result.se],
    }
    readers |= dict.fromkeys(("robust", "time_roc", "martingale"), lambda: result)
    readers |= {
        "survdiff": lambda: result.chisq,
        "zph": lambda: result.table["chisq"],
        "brier": lambda: result.score,
    }
    readers["best_subset"] = lambda: result.best.aic
    return {"value": np.asarray(readers[task]())} if task in readers else {}


#: Makes glibc return freed memory, which it would otherwise reuse unseen by `peak_megabytes`.
EXACT_MEMORY = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "65536"}


def peak_megabytes(call):
    """How far a process under EXACT_MEMORY grows during one call. It needs Linux's /proc."""
    if not Path("/proc/self/clear_refs").exists():
        return float("nan")

    def status(field):
        return next(
            int(line.split()[1])
            for line in Path("/proc/self/status").read_text().splitlines()
            if line.startswith(field)
        )

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    call()
    return (status("VmHWM") - before) * 1024 / 1e6


if __name__ == "__main__":
    main = next(iter(calls(read(Path(sys.argv[1]))).values()))
    main()
    print(peak_megabytes(main))
