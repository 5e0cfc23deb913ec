"""Races skatter against NumPy and PyTorch on random calls, and lists where it is slow."""

import argparse
import os
import re
import statistics
import sys
import time
from dataclasses import dataclass
from functools import partial

# The race waits out PyTorch's 200 ms of spinning. Here that would take most of the time.
os.environ["KMP_BLOCKTIME"] = "1"

from benchmarks import harness, report
from benchmarks.harness import Contender, Outcome
from benchmarks.libraries.with_torch import as_array
from benchmarks.problems import MismatchError
from benchmarks.random_calls import cases, compare, own_times, with_numpy, with_skatter, with_torch
from benchmarks.random_calls.cases import Case
from benchmarks.random_calls.inputs import Inputs
from skatter import _native

SLOW = 0.8
VERY_SLOW = 0.5
RACES_OF_A_SLOW_CASE = 3
# Such a call is all the reading of its arguments.
EXEMPT_SECONDS = 5e-6
# One of skatter's own times is reported if it is this many times another.
NOTABLE = 1.5


@dataclass(frozen=True)
class Result:
    case: Case
    outcome: Outcome  # Of its best race.
    methods: list[str]

    def is_below(self, ratio: float) -> bool:
        return self.outcome.ratio < ratio and self.outcome.ours.seconds >= EXEMPT_SECONDS

    def row(self) -> list[str]:
        ours, peer = self.outcome.ours, self.outcome.fastest_peer
        return [
            str(self.case),
            *(report.milliseconds(timing.seconds) for timing in (ours, peer)),
            f"{self.outcome.ratio:.2f}",
            f"{peer.library} {peer.spelling}",
            " ".join(self.methods),
        ]


def race(case: Case, rounds: int) -> Result:
    inputs = Inputs(case)
    ours = Contender("skatter", case.kind, with_skatter.call(inputs))
    peers = [Contender("NumPy", *spelling) for spelling in with_numpy.spellings(inputs)]
    peers += [Contender("PyTorch", *spelling) for spelling in with_torch.spellings(inputs)]
    compare.check(inputs, ours.call, peers, as_array)
    methods, settle = _native._methods_taken(ours.call), partial(time.sleep, 0.0015)
    results = []
    for _ in range(RACES_OF_A_SLOW_CASE):
        outcome = harness.race(ours, peers, lambda: 0, rounds, own_times.take_turn, settle)
        results.append(Result(case, outcome, methods))
        if not results[-1].is_below(SLOW):
            break
    return max(results, key=lambda result: result.outcome.ratio)


def summary(results: list[Result]) -> str:
    by_kind = [["Kind", "Cases", f"Below {SLOW}", "Least", "Geometric mean"]]
    for kind in [*sorted({result.case.kind for result in results}), "All"]:
        own = [result for result in results if kind in (result.case.kind, "All")]
        counted = [x.outcome.ratio for x in own if x.outcome.ours.seconds >= EXEMPT_SECONDS]
        by_kind.append(
            [
                kind,
                str(len(own)),
                str(sum(result.is_below(SLOW) for result in own)),
                f"{min(counted):.2f}" if counted else "",
                f"{statistics.geometric_mean(x.outcome.ratio for x in own):.2f}",
            ]
        )
    slow = sorted((x for x in results if x.is_below(SLOW)), key=lambda x: x.outcome.ratio)
    header = ["Slow case", "skatter ms", "Peer ms", "Ratio", "Fastest peer", "Methods"]
    return (
        f"{report.table([header, *(result.row() for result in slow)])}\n\n"
        f"{report.table(by_kind)}\n\n"
        f"{1 - len(slow) / len(results):.1%} of the cases reach {SLOW} of the faster peer's speed, "
        f"and {sum(result.is_below(VERY_SLOW) for result in slow)} are below {VERY_SLOW}."
    )


def poor_choices(chosen: list[Case]) -> str:
    rows = [["Case", "Faster method", "Its gain"]]
    for case in chosen:
        method, gain = own_times.best_other_method(with_skatter.call(Inputs(case)))
        if gain >= NOTABLE:
            rows.append([str(case), method, f"{gain:.2f}"])
    return report.table(rows)


def jumps(chosen: list[Case]) -> str:
    rows = [["Case", "With one fewer of", "Its time over that"]]
    for case in chosen:
        for above, size, ratio in own_times.jumps(case):
            if max(ratio, 1 / ratio) >= NOTABLE:
                rows.append([str(above), size, f"{ratio:.2f}"])
    return report.table(rows)


def main() -> None:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:sweep --", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", type=Case.parse, metavar="CASE", help="as printed, and in quotes")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--count", type=int, default=1000, metavar="N", help="default: %(default)s")
    add("--edges", action="store_true", help="take the fixed list of cases instead")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="a regular expression")
    add("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    add("--methods", action="store_true", help="force the other methods on all the cases")
    add("--jumps", action="store_true", help="look for jumps in skatter's time near all the cases")
    arguments = parser.parse_args()
    drawn = cases.EDGES if arguments.edges else cases.draw_all(arguments.seed, arguments.count)
    chosen = [case for case in arguments.cases or drawn if arguments.only.search(str(case))]
    if not chosen or arguments.rounds < 1:
        parser.error("there must be at least one case and one round")

    results = []
    for case in chosen:
        try:
            results.append(race(case, arguments.rounds))
        except MismatchError as error:
            print(f"{case}: {error}", file=sys.stderr)
        else:
            print(" | ".join(results[-1].row()), file=sys.stderr)
    slow = [result.case for result in results if result.is_below(SLOW)]
    print(poor_choices(chosen if arguments.methods else slow), end="\n\n")
    print(jumps(chosen if arguments.jumps else slow), end="\n\n")
    if results:
        print(summary(results))
    if len(results) < len(chosen):
        sys.exit(f"{len(chosen) - len(results)} cases were not timed, since the results disagree.")


if __name__ == "__main__":
    main()
