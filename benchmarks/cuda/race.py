"""Races skatter on a GPU against PyTorch, JAX, cuSPARSE and a copy, and prints a Markdown table.

Notes go to standard error. The exit status tells of failures and wrong results, never of speed.
"""

import argparse
import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import report
from benchmarks.cuda import contest, rules, targets
from benchmarks.cuda.workloads import WORKLOADS
from benchmarks.workloads import MissingInputError, read_graph

REHEARSAL_SCALE = 0.002


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m benchmarks.cuda.race", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=WORKLOADS, metavar="WORKLOAD", help="of %(choices)s"
    )
    parser.add_argument("--graph", type=Path, metavar="FILE.mtx", help="for aggregate_pubmed")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--scale", type=float, metavar="X", help="times the CPU race's sizes; default: up to 1 GB"
    )
    parser.add_argument("--spellings", action="store_true", help="also list every spelling's time")
    parser.add_argument("--rehearse", action="store_true", help="run small, on CPU tensors")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.scale is not None and not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a positive number")
    return arguments


def new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def note(name: str, text: str) -> None:
    print(f"{name}: {text}", file=sys.stderr, flush=True)


def main() -> None:
    arguments = parse_arguments()
    try:
        graph = read_graph(arguments.graph) if arguments.graph else None
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.graph}: {error}")
    if arguments.rehearse:
        setup = contest.Setup("cpu", graph, arguments.rounds, arguments.scale or REHEARSAL_SCALE)
    else:
        setup = contest.Setup("cuda", graph, arguments.rounds, arguments.scale)

    worker = new_worker()
    print(worker.submit(contest.describe, setup).result(), end="\n\n")
    print(targets.header(), flush=True)
    outcomes, failed = {}, []
    for name in arguments.workloads or WORKLOADS:
        try:
            result = worker.submit(contest.run, name, setup).result()
        except MissingInputError as error:
            note(name, f"skipped. It {error}.")
        except Exception as error:
            failed.append(name)
            note(name, f"FAILED. {rules.describe(error)}")
            # A crash ends the process, and a kernel's fault spoils CUDA for the rest of its life.
            worker.shutdown()
            worker = new_worker()
        else:
            outcomes[name] = result.outcome
            print(targets.row(name, result.bytes_moved, result.outcome), flush=True)
            for text in result.notes:
                note(name, text)
    worker.shutdown()

    print(f"\n{targets.summary(outcomes)}")
    if arguments.spellings:
        for name, outcome in outcomes.items():
            print(f"\n{name}:\n\n{report.spellings(outcome)}")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
