"""What the runner and its child processes share: the data on disk, and the way a call is timed."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

#: A longer column of a result is compared at no more than this many evenly spaced rows.
MOST_ROWS = 5000


def write(folder, data, request):
    """Raw little-endian doubles, which R reads too."""
    is_sparse = hasattr(data.x, "indptr")
    parts = (
        {"data": data.x.data, "indices": data.x.indices, "indptr": data.x.indptr}
        if is_sparse
        else {"x": data.x.T}
    )
    for name, values in {"time": data.time, "event": data.event, **data.extra, **parts}.items():
        np.ascontiguousarray(values, "<f8").tofile(folder / f"{name}.bin")
    if data.table is not None:
        data.table.to_csv(folder / "table.csv", index=False)
    (folder / "request.json").write_text(
        json.dumps({**request, "n": data.x.shape[0], "p": data.x.shape[1], "most_rows": MOST_ROWS})
    )


def read(folder):
    values = {path.stem: np.fromfile(path) for path in folder.glob("*.bin")}
    optional = dict.fromkeys(["start", "stratum", "subject", "lambdas"])
    d = SimpleNamespace(
        **optional | json.loads((folder / "request.json").read_text()) | values, folder=folder
    )
    if "indptr" in values:
        from scipy.sparse import csc_matrix

        d.x = csc_matrix(
            (d.data, d.indices.astype(np.int32), d.indptr.astype(np.int32)), (d.n, d.p)
        )
    else:
        d.x = np.ascontiguousarray(d.x.reshape(d.p, d.n).T)
    return d


def frame_and_terms(d):
    import pandas as pd

    if (d.folder / "table.csv").exists():
        frame = pd.read_csv(d.folder / "table.csv")
        return frame, " + ".join(frame.columns[:-2])
    names = [f"x{j}" for j in range(d.p)]
    extra = {name: getattr(d, name) for name in ("time", "event", "start", "stratum", "subject")}
    frame = pd.DataFrame(d.x, columns=names).assign(
        **{k: v for k, v in extra.items() if v is not None}, arm=(d.x[:, 0] > 0).astype(int)
    )
    return frame, " + ".join(names)


def formula(d, terms):
    response = "Surv(time, event)" if d.start is None else "Surv(start, time, event)"
    return f"{response} ~ {terms}" + ("" if d.stratum is None else " + strata(stratum)")


def digest(*parts):
    """Each column of some numbers, vectors or tables: its length, and the rows to compare."""
    tables = (np.atleast_1d(np.asarray(part, float)) for part in parts)
    return [
        {"n": len(column), "values": column[:: -(-len(column) // MOST_ROWS) or 1].tolist()}
        for table in tables
        for column in np.atleast_2d(table.T)
    ]


@dataclass
class Fresh:
    """A call on an object that may cache. Each run gets a new one, made outside the time."""

    make: Callable
    call: Callable


def ready(call):
    """What to time, for one run."""
    return partial(call.call, call.make()) if isinstance(call, Fresh) else call


def measure(call, seconds, most=200):
    """The median time of as many runs as fit in `seconds`, and the last result."""
    times, end = [], time.perf_counter() + seconds
    while not times or (time.perf_counter() < end and len(times) < most):
        result = run = None
        run = ready(call)
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def serve(adapter, version):
    """A Python peer's main program. A task gives the call to time, and a reader of its result."""
    d = read(Path(sys.argv[1]))
    call, read_result = adapter[d.task](d)
    print("ready", flush=True)
    seconds, result = measure(call, d.seconds)
    answer = {
        key: np.asarray(value).tolist()
        for key, value in (read_result(result) if read_result else {}).items()
    }
    (d.folder / "answer.json").write_text(
        json.dumps({"seconds": seconds, "version": version, **answer})
    )
