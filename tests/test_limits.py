"""Under a cap on memory, too large a request is refused and the interpreter lives."""

import json
import os
import subprocess
import sys

import pytest

import riskset as rs

SCRIPT = """
import json, resource, sys
import numpy as np, pandas as pd, riskset as rs

row = np.arange(1_000_000)
tall = pd.DataFrame({"t": row, "e": 1, "id": row, "a": row % 3000, "b": row % 2999, "x": row % 7})
tall["name"] = "p" + tall["id"].astype(str)
rs.coxph("Surv(t, e) ~ x + ns(x %% 5, 2)", tall.head(100_000))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30), resource.RLIM_INFINITY))
for terms, n_rows in json.load(sys.stdin):
    try:
        print(rs.coxph(f"Surv(t, e) ~ {terms}", tall.head(n_rows)).converged)
    except (rs.DataError, rs.FormulaError, MemoryError) as error:
        print(str(error).splitlines()[0])
"""
REQUESTS = [
    ("factor(id)", 10**6, "1,000,000 levels"),
    ("name", 10**6, "1,000,000 levels"),
    ("factor(a):factor(b)", 10**6, "too many for a design"),
    ("interaction(a, b)", 10**6, "combinations"),
    ("(" * 10**5 + "x" + ")" * 10**5, 10, "levels of nesting"),
    ("(" + " + ".join(f"v{k}" for k in range(3000)) + ")^3", 10, "250,000 terms"),
    ("x + " * 3_000_000 + "x", 10, "characters"),
    ("bs(id, df = 900)", 10**6, "250,000,000 values"),
    ("factor(id %% 500)", 10**6, "not enough memory"),
    ("factor(id %% 6000)", 7000, "not enough memory"),
    ("x", 10**6, "True"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_AS")
def test_oversized_requests_under_a_cap():
    lines = subprocess.check_output(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([request[:2] for request in REQUESTS]),
        env={**os.environ, "MALLOC_ARENA_MAX": "2"},
        text=True,
        timeout=120,
    ).splitlines()
    for (_, _, cause), line in zip(REQUESTS, lines, strict=True):
        assert cause in line


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [
        (
            "matplotlib.pyplot",
            lambda: rs.coxph([1, 0, 1], rs.Surv([1, 2, 3], [1, 1, 1])).plot(),
            "plot",
        ),
        ("sklearn.base", lambda: __import__("riskset.sklearn"), "sklearn"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, use, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "riskset.sklearn", raising=False)
    with pytest.raises(ImportError, match=f'the extra "{extra}"'):
        use()
