#!/usr/bin/env python3
"""Tests and times skatter on this machine's GPU, and writes one report.

It goes on after a failure. The exit status is 1 if a step failed, ran out of time, or skipped what
it should have been able to run.
"""

import argparse
import math
import sys
from pathlib import Path

import machine
import report
from steps import STEPS, TIME_LIMIT, run_steps


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="steps:\n" + "\n".join(f"  {step.name:12}{step.help}" for step in STEPS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = [step.name for step in STEPS]
    parser.add_argument("steps", nargs="*", choices=names, metavar="STEP", help="default: all")
    parser.add_argument(
        "--report", type=Path, default="report.md", metavar="FILE", help="default: %(default)s"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=TIME_LIMIT,
        metavar="S",
        help="the time that the chosen steps share; default: %(default)s",
    )
    parser.add_argument(
        "--jobs", type=int, default=min(machine.CORES, 16), metavar="N", help="default: %(default)s"
    )
    arguments = parser.parse_intermixed_args()
    if arguments.jobs < 1 or not 0 < arguments.seconds < math.inf:
        parser.error("--jobs and --seconds must be positive")
    try:
        arguments.report.touch()
    except OSError as error:
        parser.error(f"cannot write the report: {error}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    steps = [step for step in STEPS if step.name in arguments.steps or not arguments.steps]
    gpu = machine.find_gpu()
    description = machine.describe(gpu)
    results = []
    for result in run_steps(steps, arguments.seconds, arguments.jobs, gpu):
        results.append(result)
        print(f"{result.step}: {result.verdict}", file=sys.stderr, flush=True)
        # After each step, in case the machine does not outlast the next.
        arguments.report.write_text(report.render(description, results), encoding="utf-8")
    print(report.render(description, results), end="")
    return 0 if all(result.is_fine for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
