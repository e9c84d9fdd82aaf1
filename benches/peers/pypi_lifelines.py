from importlib.metadata import version

from lifelines import CoxPHFitter

from exchange import frame_and_terms, serve


def coxph(d):
    frame = frame_and_terms(d)[0].drop(columns="arm")
    return lambda: CoxPHFitter().fit(frame, "time", "event"), lambda fit: {"value": fit.params_}


serve({"coxph": coxph}, version("lifelines"))
