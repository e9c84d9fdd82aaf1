"""Time this tree's riskset beside another build: python benches/against.py --help"""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import exchange
from report import FAST_ENOUGH, duration
from workloads import WORKLOADS

THIS_BUILD = Path(__file__).resolve().parents[1] / "python"
SLOWER = 1.05
#: A turn repeats a call for this many seconds. Short turns let drift hit both builds alike.
TURN = 0.02
#: The turns of each build in a first look at a row, and in each later one while it seems slower.
LOOKS = (3, 10, 20)
#: In a child: the calls of the current workload, by interface.
CALLS = {}


def use_build(folder):
    sys.path.insert(0, str(folder))
    import riskset

    # An installed copy would otherwise stand in for a mistyped folder, and meet itself.
    if Path(riskset.__file__).parents[1] != folder:
        sys.exit(f"riskset comes from {riskset.__file__}, not from {folder}")


def load(folder):
    import ours  # Not at the top: a child must choose its build first.

    CALLS.clear()
    CALLS.update(ours.calls(exchange.read(folder)))
    return list(CALLS)


def take_turn(interface):
    return exchange.measure(CALLS[interface], TURN)[0]


def look(children, interface, turns):
    """The median time of each build. They swap places, so that neither always goes first."""
    times = {child: [] for child in children}
    for turn in range(turns):
        for child in children[:: -1 if turn % 2 else 1]:
            times[child].append(child.submit(take_turn, interface).result())
    return [median(own) for own in times.values()]


def compare(children, interface):
    for turns in LOOKS:
        this, other = look(children, interface, turns)
        if this < FAST_ENOUGH:
            return this, other, "fast enough"
        if this <= SLOWER * other:
            return this, other, ""
    return this, other, "slower"


def rows(children, workload, seed):
    with tempfile.TemporaryDirectory() as scratch:
        exchange.write(Path(scratch), workload.data(seed), workload.request)
        loading = [child.submit(load, Path(scratch)) for child in children]
        interfaces, _ = (future.result() for future in loading)
        try:
            children[1].submit(take_turn, interfaces[0]).result()
        except TypeError as error:
            print(f"| {workload.name} | | | | the other build lacks an option: {error} |")
            return
        for interface in interfaces:
            yield f"{workload.name} ({interface})", *compare(children, interface)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder that holds the other build's riskset")
    parser.add_argument("--only", default="", help="a pattern that names of workloads must match")
    parser.add_argument("--seed", type=int, default=0, help="draws the synthetic data")
    options = parser.parse_args()
    workloads = [workload for workload in WORKLOADS if re.search(options.only, workload.name)]
    if not workloads:
        parser.error("no workload matches --only")
    builds = THIS_BUILD, options.other.resolve()
    use_build(THIS_BUILD)  # For the smoking data.
    children = [ProcessPoolExecutor(1, get_context("spawn")) for _ in builds]
    slower = []
    with children[0], children[1]:
        for child, build in zip(children, builds, strict=True):
            child.submit(use_build, build).result()
        print("| Workload | This | Other | This over other | |\n| --- | --: | --: | --: | --- |")
        for workload in workloads:
            for name, this, other, verdict in rows(children, workload, options.seed):
                cells = [name, duration(this), duration(other), f"{this / other:.2f}", verdict]
                print(f"| {' | '.join(cells)} |", flush=True)
                if verdict == "slower":
                    slower.append(f"{name} is {this / other - 1:.0%} slower")
    sys.exit("\n".join(slower) or None)


if __name__ == "__main__":
    main()
