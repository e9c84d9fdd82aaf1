"""The bounds that need no peer: growth, threads, memory, the design and the import."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars

import riskset as rs
from exchange import measure
from memory import EXACT_MEMORY, peak_megabytes
from report import duration
from riskset._frame.call import ModelCall
from riskset._frame.model_frame import ModelFrame
from synthetic import cohort, lymphoma


def seconds(call):
    call()
    return measure(call, 0.7)[0]


def in_turns(first, second):
    """Both medians, from short spells that alternate, so that a drifting host slows them alike."""
    first(), second()
    spells = [(measure(first, 0.15)[0], measure(second, 0.15)[0]) for _ in range(7)]
    return np.median(spells, axis=0)


def show(name, text):
    print(f"| {name} | {text} |", flush=True)


def on_arrays(function, data, **options):
    y = rs.Surv(data.time, data.event)
    return lambda: function(data.x, y, **options)


def growth():
    sizes = {
        "`coxph`, 100,000 to 1,000,000 rows": (rs.coxph, [(100_000, 20), (1_000_000, 20)]),
        "`coxph`, 1,000,000 to 10,000,000 rows": (rs.coxph, [(1_000_000, 20), (10_000_000, 20)]),
        "Lasso, 20,000 to 200,000 rows": (rs.coxnet, [(20_000, 100), (200_000, 100)]),
        "Lasso, 2,000 to 20,000 columns": (rs.coxnet, [(500, 2000), (500, 20_000)]),
    }
    for name, (function, shapes) in sizes.items():
        small, large = in_turns(*(on_arrays(function, cohort(0, n, p)) for n, p in shapes))
        show(name, f"{duration(small)} to {duration(large)}: {large / small:.1f}x")


def threads():
    genes, frame = lymphoma(), cohort(0, 10_000, 30).frame()
    null, y = rs.coxph("Surv(time, event) ~ 1", frame), {"time": genes.time, "event": genes.event}
    chosen = rs.step(rs.coxph("Surv(time, event) ~ .", cohort(0, 2000, 15).frame()))
    calls = {
        "10-fold CV, lymphoma": lambda n_jobs: (
            on_arrays(rs.cv_coxnet, genes, n_jobs=n_jobs, early_stop=False)().mean
        ),
        "`step`, 10,000 x 30": lambda n_jobs: (
            rs.step(null, list(frame.columns[:30]), n_jobs=n_jobs).history
        ),
        "`screen`, 7,399 genes": lambda n_jobs: rs.screen(
            "Surv(time, event) ~ 1", y, genes.x, n_jobs=n_jobs
        ),
        "`validate` of `step`, 2,000 x 15": lambda n_jobs: (
            rs.validate(chosen, n_boot=60, n_jobs=n_jobs).table
        ),
    }
    for name, call in calls.items():
        one, two = in_turns(partial(call, 1), partial(call, 2))
        show(
            f"Two threads: {name}",
            f"{one / two:.2f}x, {'identical' if call(1).equals(call(2)) else 'DIFFERENT'}",
        )


def memory():
    for function, shape in ((rs.coxph, (1_000_000, 20)), (rs.coxnet, (500, 20_000))):
        data = cohort(0, *shape)
        frame, y, gapped = data.frame(), rs.Surv(data.time, data.event), data.x.copy()
        gapped[0, 0], text = np.nan, "Surv(time, event) ~ ."
        inputs = {"arrays": (data.x, y), "with a missing value": (gapped, y)}
        inputs |= {"pandas": (text, frame), "polars": (text, polars.from_pandas(frame))}
        copies = []
        for name, given in inputs.items():
            function(*given)  # Loads the code.
            used = peak_megabytes(partial(function, *given)) * 1e6
            copies.append(f"{name} {used / data.x.nbytes:.2f}")
        show(f"Copies of x: `{function.__name__}`, {shape[0]:,} x {shape[1]:,}", ", ".join(copies))
    data, rng = cohort(0, 5000, 2), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        features = np.lib.format.open_memmap(Path(scratch, "x.npy"), "w+", np.int8, (5000, 100_000))
        for row in features:
            row[:] = rng.integers(3, size=100_000, dtype=np.int8)
        found = {}

        def screen():
            found["time"] = measure(
                lambda: rs.screen("Surv(time, event) ~ x0", data.frame(), features), 0
            )[0]

        # The map is resident already, so all growth is our own.
        extra = peak_megabytes(screen)
        show(
            "`screen`, 5,000 x 100,000 mapped int8",
            f"{duration(found['time'])}, {extra:.0f} MB beyond the file",
        )


def design():
    rng, tall, wide = np.random.default_rng(0), cohort(0, 1_000_000, 20).frame(), lymphoma().frame()
    untidy = tall.assign(
        x0=rng.choice(["a", "b", "c"], len(tall)),
        x1=rng.choice(["yes", "no", None], len(tall)),
        x2=tall.x2.where(tall.x2 < 2),
    )
    more = pd.concat(
        [wide.iloc[:, :-2].add_suffix(f"_{k}") for k in range(10)] + [wide.iloc[:, -2:]], axis=1
    ).copy()
    cases = {
        "100,000 x 20, strings and missing values": (untidy.head(100_000), "."),
        "1,000,000 x 20, strings and missing values": (untidy, "."),
        "1,000,000 x 20, 5,000 strata": (
            tall.assign(site=rng.integers(5000, size=len(tall))),
            ". + strata(site)",
        ),
        "240 x 7,399 by `~ .`": (wide, "."),
        "240 x 7,399 written out": (wide, " + ".join(wide.columns[:-2])),
        "240 x 73,990 written out": (more, " + ".join(more.columns[:-2])),
    }
    for name, (frame, terms) in cases.items():

        def build(frame=frame, terms=terms):
            model = ModelFrame(ModelCall.read(f"Surv(time, event) ~ {terms}", frame))
            return model.blocks(model.learn_design(model.choose_rows(model.variables.missing())))

        show(
            f"Design: {name}",
            f"{duration(seconds(build))}; copying the frame takes {duration(seconds(frame.copy))}",
        )


def others():
    fit = rs.coxph("Surv(time, event) ~ .", cohort(0, 1000, 20, signal=0.1).frame())
    show(
        "`best_subset`, 20 weak terms on 1,000 rows", duration(seconds(lambda: rs.best_subset(fit)))
    )
    script = (
        "from time import perf_counter as t; a = t(); import pandas; b = t(); import riskset; "
        "print((t() - b) / (b - a))"
    )
    shares = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7)]
    show("`import riskset`", f"{np.median(shares):.0%} on top of importing pandas")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rs.RisksetWarning)
    checks = {check.__name__: check for check in (growth, threads, memory, design, others)}
    if len(sys.argv) > 1:
        checks[sys.argv[1]]()
    else:
        print("| Check | Result |\n| --- | --- |", flush=True)
        for name in checks:
            subprocess.run(
                [sys.executable, __file__, name],
                env=EXACT_MEMORY if name == "memory" else None,
                check=True,
            )
