"""The `survival` package of PyPI."""

from importlib.metadata import version

import numpy as np
import survival

from exchange import digest, formula, frame_and_terms, serve


def _fit(d, x, **options):
    strata = None if d.stratum is None else d.stratum.astype(np.int32)
    event = d.event.astype(np.int32)
    return lambda: survival.regression.coxph_fit(
        d.time, event, x, entry=d.start, strata=strata, **options
    )


def _estimates(fit):
    return {"columns": digest(np.ravel(fit.coefficients), np.sqrt(np.diag(fit.var)))}


def _on_frame(call, read=None):
    def task(d):
        frame, terms = frame_and_terms(d)
        return lambda: call(d, frame, terms), read

    return task


def _after_fit(call):
    def task(d):
        frame, terms = frame_and_terms(d)
        fit = survival.coxph(formula(d, terms), frame)
        return lambda: call(fit, frame), None

    return task


def _screen(d):
    fits = [_fit(d, np.ascontiguousarray(d.x[:, [j]])) for j in range(d.p)]
    return lambda: [fit() for fit in fits], None


def _concordance(d):
    frame = {"time": d.time, "event": d.event, "risk": d.risk}
    return lambda: survival.concordance(
        "Surv(time, event) ~ risk", data=frame, reverse=True, timewt="n/G2" if d.uno else "n"
    ), None


TASKS = {
    "formula": _on_frame(lambda d, frame, terms: survival.coxph(formula(d, terms), frame)),
    "coxph": lambda d: (_fit(d, d.x), _estimates),
    "robust": lambda d: (_fit(d, d.x, cluster=d.subject.astype(np.int32), robust=True), None),
    "many": _on_frame(
        lambda d, frame, terms: [
            survival.coxph(formula(d, terms), part) for _, part in frame.groupby("subject")
        ]
    ),
    "kaplan_meier": _on_frame(lambda d, frame, terms: survival.survfit(formula(d, "arm"), frame)),
    "survdiff": _on_frame(lambda d, frame, terms: survival.survdiff(formula(d, "arm"), frame)),
    "screen": _screen,
    "concordance": _concordance,
    "martingale": _on_frame(
        lambda d, frame, terms: survival.r.residuals(survival.coxph(formula(d, terms), frame))
    ),
    "score_residuals": _after_fit(lambda fit, frame: survival.r.residuals(fit, type="score")),
    "schoenfeld": _after_fit(lambda fit, frame: survival.r.residuals(fit, type="schoenfeld")),
    "risk_scores": _after_fit(lambda fit, frame: survival.predict(fit, frame)),
    "predict": _after_fit(lambda fit, frame: survival.predict(fit, frame, se_fit=True)),
    "basehaz": _on_frame(
        lambda d, frame, terms: survival.basehaz(survival.coxph(formula(d, terms), frame))
    ),
    "zph": _after_fit(lambda fit, frame: survival.cox_zph(fit)),
}
serve(TASKS, version("survival"))
