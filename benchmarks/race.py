"""Races skatter against its peers and memcpy, and prints a Markdown table.

Every contender gets all the cores of the affinity mask; use taskset to race on fewer.
"""

import argparse
import ctypes
import os
import re
import sys
from pathlib import Path

import skatter

from benchmarks import harness, report
from benchmarks.libraries import with_jax, with_numpy, with_skatter, with_torch
from benchmarks.problems import Problem
from benchmarks.workloads import WORKLOADS, Inputs, MissingInputError, read_graph

OURS = with_skatter.LIBRARY
PEERS = (with_torch.LIBRARY, with_jax.LIBRARY, with_numpy.LIBRARY)
CORES = len(os.sched_getaffinity(0))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:race --", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=WORKLOADS, metavar="WORKLOAD", help="of %(choices)s"
    )
    parser.add_argument("--graph", type=Path, metavar="FILE.mtx", help="for aggregate_pubmed")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="default: %(default)s")
    parser.add_argument("--spellings", action="store_true", help="also list every spelling's time")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def describe_setup(rounds: int) -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = ", ".join(f"{library.name} {library.version}" for library in (OURS, *PEERS))
    return f"{cpu}, {skatter.isa()}, {CORES} threads, medians of {rounds} rounds.\n{versions}."


def memcpy_seconds(size: int) -> float:
    function = ctypes.CDLL(Path(__file__).with_name("memcpy.so")).MemcpySeconds
    function.restype = ctypes.c_double
    return float(function(ctypes.c_int64(size), ctypes.c_int64(CORES)))


def run(problem: Problem, rounds: int) -> harness.Outcome:
    (ours,) = OURS.contenders(problem)
    peers = [contender for library in PEERS for contender in library.contenders(problem)]
    harness.check(problem, ours, peers)
    return harness.race(ours, peers, lambda: memcpy_seconds(problem.bytes_moved), rounds)


def main() -> None:
    arguments = parse_arguments()
    try:
        graph = read_graph(arguments.graph) if arguments.graph else None
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.graph}: {error}")
    for library in (OURS, *PEERS):
        if library.set_num_threads:
            library.set_num_threads(CORES)

    outcomes, notes = {}, []
    for name in arguments.workloads or WORKLOADS:
        print(f"racing {name}", file=sys.stderr)
        try:
            outcomes[name] = run(WORKLOADS[name].problem(Inputs(graph)), arguments.rounds)
        except MissingInputError as error:
            notes.append(f"Skipped {name}: it {error}.")
        except harness.MismatchError as error:
            sys.exit(f"{name}: {error}")

    print(describe_setup(arguments.rounds), end="\n\n")
    if outcomes:
        targets = {name: workload.target for name, workload in WORKLOADS.items()}
        print(report.results(outcomes, targets, [peer.name for peer in PEERS]), end="\n\n")
    for note in notes:
        print(note, end="\n\n")
    if arguments.spellings:
        for name, outcome in outcomes.items():
            print(f"{name}:", report.spellings(outcome), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
