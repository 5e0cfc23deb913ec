"""Races skatter against PyTorch on the CPU at several thread counts, and prints a Markdown table.

Notes go to standard error. The exit status tells of failures and wrong results, never of speed.
"""

import argparse
import gc
import math
import os
import statistics
import sys
from collections.abc import Sequence

from benchmarks import harness, report
from benchmarks.cuda.rules import describe
from benchmarks.harness import Outcome
from benchmarks.libraries import with_skatter, with_torch
from benchmarks.problems import Problem
from benchmarks.workloads import WORKLOADS, Inputs, MissingInputError

OURS, PEER = with_skatter.LIBRARY, with_torch.LIBRARY
THREAD_COUNTS = (1, 2, 4, 8, 16)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m benchmarks.threads", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=WORKLOADS, metavar="WORKLOAD", help="of %(choices)s"
    )
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--scale", type=float, default=1, metavar="X", help="multiplies the generated inputs' size"
    )
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < 1 or not 0 < arguments.scale < math.inf:
        parser.error("--rounds and --scale must be positive")
    return arguments


def race(problem: Problem, counts: Sequence[int], rounds: int) -> list[Outcome]:
    (ours,) = OURS.contenders(problem)
    peers = PEER.contenders(problem)
    outcomes = []
    for count in counts:
        for library in (OURS, PEER):
            if library.set_num_threads:
                library.set_num_threads(count)
        harness.check(problem, ours, peers)
        outcomes.append(harness.race(ours, peers, lambda: math.nan, rounds))
    return outcomes


def summary(counts: Sequence[int], rows: Sequence[Sequence[Outcome]]) -> list[str]:
    lines = []
    for i, count in enumerate(counts):
        ratio = statistics.geometric_mean(row[i].ratio for row in rows)
        gain = statistics.geometric_mean(row[0].ours.seconds / row[i].ours.seconds for row in rows)
        lines.append(
            f"Geometric means with {count} of the threads: "
            f"{ratio:.2f} x PyTorch, and {gain:.2f} x one thread."
        )
    return lines


def main() -> None:
    arguments = parse_arguments()
    cores = len(os.sched_getaffinity(0))
    counts = [count for count in THREAD_COUNTS if count <= cores]
    header = ["Workload".ljust(max(map(len, WORKLOADS))), *(f"Threads: {x:<8}" for x in counts)]
    print(f"{cores} CPUs, medians of {arguments.rounds} rounds, PyTorch {PEER.version}.")
    print("A cell has skatter's milliseconds, and its speed over PyTorch's fastest spelling.\n")
    print(report.table([header]), flush=True)

    rows, failed = [], []
    for name in arguments.workloads or WORKLOADS:
        try:
            problem = WORKLOADS[name].problem(Inputs(None, arguments.scale))
            outcomes = race(problem, counts, arguments.rounds)
        except MissingInputError as error:
            print(f"{name}: skipped. It {error}.", file=sys.stderr, flush=True)
        except Exception as error:
            failed.append(name)
            print(f"{name}: FAILED. {describe(error)}", file=sys.stderr, flush=True)
        else:
            rows.append(outcomes)
            cells = (f"{report.milliseconds(x.ours.seconds)} ({x.ratio:.2f}x)" for x in outcomes)
            print(report.table([header, [name, *cells]]).splitlines()[-1], flush=True)
        gc.collect()  # So that the next workload reuses this one's pages.

    if rows:
        print("", *summary(counts, rows), sep="\n")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
