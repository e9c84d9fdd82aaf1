"""Time riskset beside its peers, on the same data in one run: python benches/run.py --help"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# These slow the peers' BLAS, and must be gone before NumPy loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

import numpy as np  # noqa: E402

import exchange  # noqa: E402
import kkt  # noqa: E402
import memory  # noqa: E402
import ours  # noqa: E402
import report  # noqa: E402
from workloads import LOOPS, WORKLOADS  # noqa: E402

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("RISKSET_PEERS", HERE / ".peers"))
#: An environment, an adapter, and each set of arguments to try.
COMMANDS = {
    "r-survival": ("r5/bin/Rscript", "r.R", [[]]),
    "glmnet-5": ("r5/bin/Rscript", "r.R", [[]]),
    "glmnet-4": ("r4/bin/Rscript", "r.R", [[]]),
    "pypi-survival": ("py/bin/python", "pypi_survival.py", [[]]),
    "lifelines": ("py/bin/python", "pypi_lifelines.py", [[]]),
    "scikit-survival": ("py/bin/python", "pypi_sksurv.py", [[]]),
    "abess": ("abess/bin/python", "pypi_abess.py", [[]]),
    "skglm": ("skglm/bin/python", "pypi_skglm.py", [[]]),
    "adelie": ("adelie/bin/python", "pypi_adelie.py", [["1"], [str(os.cpu_count())]]),
}
LONGEST_PEER = 60
#: The peer whose numbers ours must equal. It is left to finish, however slow, for up to this long.
REFERENCE, LONGEST_REFERENCE = "r-survival", 600
BOUNDED = ("coxph", "robust", "path", "one_lambda", "cv", "cv_by_concordance")


def ask_peer(name, arguments, folder, limit):
    """The peer's answer, or a note if it failed or took longer than `limit` seconds."""
    program, adapter, _ = COMMANDS[name]
    command = [PEERS / program, HERE / "peers" / adapter, folder, *arguments]
    environment = {**os.environ, "PYTHONPATH": str(HERE)}
    # The last peer's answer must not pass for this one's.
    (answer := folder / "answer.json").unlink(missing_ok=True)
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        ) as child,
    ):
        child.stdout.readline()
        try:
            child.wait(limit)
        except subprocess.TimeoutExpired:
            child.kill()
            return {"peer": name, "cut_off": limit}
        if child.returncode or not answer.exists():
            log.seek(0)
            return {"peer": name, "failed": log.read()[-300:]}
    return {"peer": name, **json.loads(answer.read_text())}


def difference(theirs, own):
    """The largest gap between elements of a column; over its largest element, if that is small."""
    if theirs["n"] != own["n"] or not own["n"]:
        return np.inf
    a, b = np.array(theirs["values"], float), np.array(own["values"], float)
    known = ~np.isnan(a)
    if not known.any() or not np.array_equal(known, ~np.isnan(b)):
        return np.inf
    return np.abs(a - b)[known].max() / (min(np.abs(a[known]).max(), 1) or 1)


def accuracy(d, answer, own):
    """A path's KKT violation over lambda, or else the largest difference from our numbers."""
    if "coefs" in answer:
        if not np.size(answer["coefs"]):
            return None
        return kkt.worst_violation(d, answer["lambdas"], answer["coefs"], answer.get("efron", True))
    if "columns" in answer and "columns" in own:
        if len(answer["columns"]) != len(own["columns"]):
            return np.inf
        return float(np.max(list(map(difference, answer["columns"], own["columns"]))))
    return None


def megabytes(folder):
    command = [sys.executable, ours.__file__, folder, "memory"]
    return float(subprocess.check_output(command, env=memory.EXACT_MEMORY))


def seconds_on_one_core(folder):
    """Not every call takes `n_jobs`, but a process held to one core starts one thread."""
    if not hasattr(os, "sched_setaffinity"):
        return float("nan")
    command, core = [sys.executable, ours.__file__, folder, "time"], min(os.sched_getaffinity(0))
    return float(
        subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, [core]))
    )


def run(workload, seed, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        exchange.write(folder, workload.data(seed), workload.request | {"seconds": seconds})
        d = exchange.read(folder)
        calls = ours.calls(d)
        main = next(iter(calls.values()))
        own = ours.comparable(d.task, exchange.ready(main)())
        row = {
            "name": workload.name,
            "task": workload.task,
            "loop": workload.task in LOOPS,
            "target": workload.target,
            "megabytes": megabytes(folder),
        }
        if d.task in BOUNDED and isinstance(d.x, np.ndarray) and d.x.size >= 10**6:
            row["bound"] = memory.bound_megabytes(
                d.n, d.p, int(np.count_nonzero(own.get("coefs", 0)))
            )
        row["one_thread"] = seconds_on_one_core(folder)
        row["interfaces"] = {
            name: exchange.measure(call, seconds)[0] for name, call in calls.items()
        }
        row["peers"], best = [], LONGEST_PEER
        if "lambdas" in own:
            own["lambdas"].tofile(folder / "lambdas.bin")
            row["kkt"] = accuracy(d, own, own)
        for name in workload.peers:
            for arguments in COMMANDS[name][2]:
                limit = min(LONGEST_PEER, 1.3 * best + seconds + 2)
                answer = ask_peer(
                    name, arguments, folder, LONGEST_REFERENCE if name == REFERENCE else limit
                )
                best = min(best, answer.get("seconds", best))
                summary = {
                    key: answer[key]
                    for key in ("peer", "seconds", "version", "cut_off", "failed")
                    if key in answer
                }
                row["peers"].append({**summary, "accuracy": accuracy(d, answer, own)})
    return row


def faults(row):
    """Speed counts only if the answer is right."""
    if not row.get("kkt", 0) <= 1e-4:
        yield f"{row['name']}: our KKT violation is {row['kkt']:.2g} x lambda"
    for peer in row["peers"]:
        name, gap = peer["peer"], peer["accuracy"]
        # Our paths answer to the KKT conditions, so glmnet may be cut off, or be less exact.
        if COMMANDS[name][1] != "r.R" or (name != REFERENCE and "cut_off" in peer):
            continue
        if "seconds" not in peer:
            yield f"{row['name']}: {name} failed or did not finish"
        elif row["task"] in ours.RANDOM:
            continue
        elif gap is None or not np.isfinite(gap):
            yield f"{row['name']}: {name} gave no numbers, or none that line up with ours"
        elif name == REFERENCE and gap > 1e-6:
            yield f"{row['name']}: we differ from R by {gap:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the synthetic data")
    parser.add_argument(
        "--quick", action="store_true", help="a few workloads, in about two minutes"
    )
    parser.add_argument("--only", default="", help="a pattern that names of workloads must match")
    parser.add_argument(
        "--seconds", type=float, default=1.0, help="time to spend repeating each call"
    )
    parser.add_argument("--json", type=Path, help="keep every measurement here, for report.py")
    options = parser.parse_args()
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    results = {"seed": options.seed, "machine": machine, "rows": []}
    print(report.HEADER, flush=True)
    for workload in WORKLOADS:
        if (workload.quick or not options.quick) and re.search(options.only, workload.name):
            results["rows"].append(run(workload, options.seed, options.seconds))
            print(report.line(results["rows"][-1]), flush=True)
            if options.json:
                options.json.write_text(json.dumps(results, indent=1))
    print(report.notes(results))
    sys.exit("\n".join(fault for row in results["rows"] for fault in faults(row)) or None)


if __name__ == "__main__":
    main()
