"""The table and the chart of a run: python benches/report.py results.json [chart.png]"""

import json
import sys
from pathlib import Path

HEADER = (
    "| Workload | Ours | One thread | Fastest peer | Ratio | Target | Other interfaces | MB | "
    "Our KKT | Peer's accuracy |\n"
    "| --- | --: | --: | --- | --: | --: | --- | --: | --: | --: |"
)
CHARTED = 19
#: A call that takes fewer seconds than this has no target.
FAST_ENOUGH = 1e-3


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def times(value):
    return f"{value:,.0f}x" if value >= 99.5 else f"{value:.3g}x"


def fastest(row):
    """The best peer that finished; or, if all were cut off, a lower bound."""
    finished = [peer for peer in row["peers"] if "seconds" in peer]
    bounds = [{**peer, "seconds": peer["cut_off"]} for peer in row["peers"] if "cut_off" in peer]
    return min(
        finished or bounds or [{"peer": "none", "seconds": float("nan")}],
        key=lambda peer: peer["seconds"],
    )


def ratio(row):
    return fastest(row)["seconds"] / next(iter(row["interfaces"].values()))


def target(row):
    return row["target"] if next(iter(row["interfaces"].values())) >= FAST_ENOUGH else None


def memory(row):
    used, bound = row["megabytes"], row.get("bound")
    return f"{used:.0f}" + (f" of {bound:.0f}{', over' * (used > bound)}" if bound else "")


def line(row):
    peer, (own, *_) = fastest(row), row["interfaces"].values()
    over = "over " if "cut_off" in peer else ""
    others = ", ".join(
        f"{name} {peer['seconds'] / seconds:.1f}x"
        for name, seconds in list(row["interfaces"].items())[1:]
    )
    small = [
        "" if value is None else f"{value:.1e}" for value in (row.get("kkt"), peer.get("accuracy"))
    ]
    goal = target(row)
    verdict = f"{goal}x" + ("" if ratio(row) >= goal else ", missed") if goal else ""
    cells = [row["name"], duration(own), duration(row["one_thread"])]
    label = f"loop over {peer['peer']}" if row.get("loop") else peer["peer"]
    cells += [f"{label}, {over}{duration(peer['seconds'])}", f"{over}{times(ratio(row))}"]
    return f"| {' | '.join([*cells, verdict, others, memory(row), *small])} |"


def notes(results):
    peers = [(row["name"], peer) for row in results["rows"] for peer in row["peers"]]
    versions = sorted(
        {f"{peer['peer']} {peer['version']}" for _, peer in peers if "version" in peer}
    )
    failures = [
        f"\n{peer['peer']} failed on {name}: {peer['failed'].strip().splitlines()[-1:]}"
        for name, peer in peers
        if "failed" in peer
    ]
    return f"\nSeed {results['seed']}; {results['machine']}; {', '.join(versions)}." + "".join(
        failures
    )


def chart(results, path):
    import matplotlib.pyplot as plt

    rows = results["rows"][:CHARTED]
    figure, ax = plt.subplots(figsize=(7.5, 5.6), layout="constrained")
    bars = ax.barh(
        [row["name"] + " (against a loop)" * row.get("loop", False) for row in rows],
        [ratio(row) - 1 for row in rows],
        0.65,
        left=1,
        color="#0072B2",
    )
    ax.bar_label(bars, [f"{times(ratio(row))}" for row in rows], padding=3, fontsize=8)
    ax.plot(
        [target(row) or float("nan") for row in rows],
        range(len(rows)),
        "|",
        color="#E69F00",
        markersize=11,
        markeredgewidth=2,
        label="target",
    )
    ax.set(
        xscale="log",
        xlabel="Times faster than the fastest peer",
        xlim=(1, 600),
        ylim=(len(rows) - 0.4, -0.6),
    )
    ax.set_xticks([1, 2, 5, 10, 20, 50, 100, 200], ["1", "2", "5", "10", "20", "50", "100", "200"])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_text())
    print("\n".join([HEADER, *map(line, results["rows"]), notes(results)]))
    if len(sys.argv) > 2:
        chart(results, sys.argv[2])
