"""Races skatter against its peers and memcpy, and prints a Markdown table.

Every contender gets all the cores of the affinity mask; use taskset to race on fewer.
"""

import argparse
import ctypes
import gc
import math
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax

import skatter
from benchmarks import chart, guest, harness, report
from benchmarks.guest import Guest
from benchmarks.libraries import (
    with_jax,
    with_numba,
    with_numpy,
    with_onnxruntime,
    with_pandas,
    with_skatter,
    with_torch,
)
from benchmarks.problems import MismatchError
from benchmarks.workloads import WORKLOADS, Inputs, MissingInputError, read_graph

OURS = with_skatter.LIBRARY
PEERS = [
    module.LIBRARY
    for module in (with_torch, with_jax, with_onnxruntime, with_numpy, with_numba, with_pandas)
]
GUESTS = "with_tensorflow", "with_torch_scatter"
CORES = len(os.sched_getaffinity(0))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:race --", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=WORKLOADS, metavar="WORKLOAD", help="of %(choices)s"
    )
    parser.add_argument("--graph", type=Path, metavar="FILE.mtx", help="for aggregate_pubmed")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--scale", type=float, default=1, metavar="X", help="multiplies the generated inputs' size"
    )
    parser.add_argument("--spellings", action="store_true", help="also list every spelling's time")
    parser.add_argument("--isa", metavar="NAME", help="also time skatter with this SKATTER_ISA")
    parser.add_argument(
        "--against", type=Path, metavar="FOLDER", help="also time the package FOLDER/skatter"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a positive number")
    if arguments.against and not (arguments.against / "skatter/__init__.py").is_file():
        parser.error(f"--against {arguments.against} has no package skatter")
    return arguments


def other_skatters(isa: str | None, against: Path | None) -> list[Guest]:
    """Starts the instruction set and the build that ours is to be compared with, if any."""
    environments = {}
    if isa:
        environments[isa] = {"SKATTER_ISA": isa}
    if against:
        path = os.pathsep.join([str(against.resolve()), os.environ["PYTHONPATH"]])
        environments[f"The build in {against}"] = {"PYTHONPATH": path}
    others = []
    for name, environment in environments.items():
        others.append(Guest(sys.executable, "with_skatter", CORES, environment))
        others[-1].name = name
    return others


def describe_setup(guests: list[Guest], rounds: int, scale: float) -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    libraries: list[harness.Library | Guest] = [OURS, *PEERS, *guests]
    versions = ", ".join(f"{library.name} {library.version}" for library in libraries)
    method = f"medians of {rounds} rounds" + (f", sizes times {scale:g}" if scale != 1 else "")
    return f"{cpu}, {skatter.isa()}, {CORES} threads, {method}.\n{versions}."


def memcpy_seconds(size: int) -> float:
    function = ctypes.CDLL(Path(__file__).with_name("memcpy.so")).MemcpySeconds
    function.restype = ctypes.c_double
    return float(function(ctypes.c_int64(size), ctypes.c_int64(CORES)))


def run(
    name: str, inputs: Callable[[], Inputs], guests: list[Guest], others: list[Guest], rounds: int
) -> harness.Outcome:
    problem = WORKLOADS[name].problem(inputs())
    (ours,) = OURS.contenders(problem)
    peers = [contender for library in PEERS for contender in library.contenders(problem)]
    siblings = with_skatter.PLANNED.contenders(problem)
    harness.check(problem, ours, peers + siblings)
    peers += [contender for library in guests for contender in library.contenders(name, inputs())]
    siblings += [contender for other in others for contender in other.contenders(name, inputs())]
    time_copy = partial(memcpy_seconds, problem.bytes_moved)
    return harness.race(ours, peers, time_copy, rounds, guest.take_turn, siblings=siblings)


def main() -> None:
    arguments = parse_arguments()
    try:
        graph = read_graph(arguments.graph) if arguments.graph else None
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.graph}: {error}")
    jax.config.update("jax_platforms", "cpu")
    for library in (OURS, *PEERS):
        if library.set_num_threads:
            library.set_num_threads(CORES)

    targets = {name: workload.target for name, workload in WORKLOADS.items()}
    guests = [Guest(os.environ["SKATTER_GUESTS_PYTHON"], module, CORES) for module in GUESTS]
    others = other_skatters(arguments.isa, arguments.against)
    results = report.Results(targets, [x.name for x in PEERS] + [x.name for x in guests])
    print(describe_setup(guests, arguments.rounds, arguments.scale), end="\n\n")
    print(results.header(), flush=True)

    outcomes, skipped, mismatches = {}, [], []
    for name in arguments.workloads or WORKLOADS:
        inputs = partial(Inputs, graph, arguments.scale)
        try:
            outcomes[name] = run(name, inputs, guests, others, arguments.rounds)
        except MissingInputError as error:
            skipped.append(f"Skipped {name}: it {error}.")
        except MismatchError as error:
            mismatches.append(name)
            print(f"{name}: {error}", file=sys.stderr)
        else:
            print(results.row(name, outcomes[name]), flush=True)
        gc.collect()  # So that the next workload reuses this one's pages.

    if outcomes:
        print(f"\n{results.summary(outcomes)}")
        if arguments.chart:
            ratios = {name: outcome.ratio for name, outcome in outcomes.items()}
            arguments.chart.write_text(chart.draw(ratios, targets))
    for note in skipped:
        print(f"\n{note}")
    if arguments.spellings:
        for name, outcome in outcomes.items():
            print(f"\n{name}:\n\n{report.spellings(outcome)}")
    if mismatches:
        sys.exit(f"Not timed, because the results disagree: {', '.join(mismatches)}.")


if __name__ == "__main__":
    main()
