from importlib.metadata import version

from lifelines import CoxPHFitter

from exchange import digest, frame_and_terms, serve


def coxph(d):
    frame = frame_and_terms(d)[0].drop(columns="arm")
    return lambda: CoxPHFitter().fit(frame, "time", "event"), lambda fit: {
        "columns": digest(fit.params_, fit.standard_errors_)
    }


serve({"coxph": coxph}, version("lifelines"))
