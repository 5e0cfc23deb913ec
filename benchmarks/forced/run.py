"""Forces each of the CPU's methods in turn, to show its gain and where the choice is poor."""

import argparse
import re
import statistics
from dataclasses import dataclass

from benchmarks import harness, report
from benchmarks.forced.cases import Case, cases
from skatter import _native

WORST_SHOWN = 15


@dataclass(frozen=True)
class Outcome:
    case: str
    chosen: str
    seconds: dict[str, float]  # Of each method that applies.

    def gain(self, method: str) -> float:
        """The time of the best other method over this one's."""
        others = [time for name, time in self.seconds.items() if name != method]
        return min(others) / self.seconds[method]

    @property
    def loss(self) -> float:
        return self.seconds[self.chosen] / min(self.seconds.values())


def race(case: Case, rounds: int) -> Outcome:
    call = case.prepare()

    def taken(forced: str) -> str:
        _native._force_method(forced)
        return next(name for name in _native._methods_taken(call) if name.startswith(case.step))

    def time_of(forced: str) -> float:
        _native._force_method(forced)
        return harness.take_turn(call, warm_up=0.001, timed=0.002)

    methods = [x for x in _native._methods() if x.startswith(case.step) and taken(x) == x]
    turns = [[time_of(method) for method in methods] for _ in range(rounds)]
    # A turn this short may find a thread still asleep, so the best of them counts.
    least = map(min, zip(*turns, strict=True))
    return Outcome(case.name, taken(""), dict(zip(methods, least, strict=True)))


def describe(outcome: Outcome) -> str:
    ranked = sorted(outcome.seconds.items(), key=lambda item: item[1])
    return ", ".join(f"{name} {report.milliseconds(time)}" for name, time in ranked)


def summary(outcomes: list[Outcome]) -> str:
    gains = [["Method", "Cases chosen", "Greatest gain", "On"]]
    for method in _native._methods():
        if raced := [x for x in outcomes if method in x.seconds and len(x.seconds) > 1]:
            best = max(raced, key=lambda outcome: outcome.gain(method))
            chosen = sum(outcome.chosen == method for outcome in outcomes)
            gains.append([method, str(chosen), f"{best.gain(method):.2f}", best.case])
    losses = [["Case", "Chosen", "Its time over the best", "Milliseconds"]]
    for x in sorted(outcomes, key=lambda outcome: -outcome.loss)[:WORST_SHOWN]:
        losses.append([x.case, x.chosen, f"{x.loss:.2f}", describe(x)])
    mean = statistics.geometric_mean(outcome.loss for outcome in outcomes)
    return (
        f"{report.table(gains)}\n\n{report.table(losses)}\n\nOver {len(outcomes)} cases, the "
        f"chosen method's time over the best one's has a geometric mean of {mean:.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:methods --", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression of cases")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: %(default)s")
    arguments = parser.parse_args()
    try:
        chosen = [case for case in cases() if re.search(arguments.pattern, case.name)]
    except re.error as error:
        parser.error(f"the pattern is no regular expression: {error}")
    if not chosen or arguments.rounds < 1:
        parser.error("the pattern must match a case, and --rounds be at least 1")

    outcomes = []
    for case in chosen:
        outcomes.append(outcome := race(case, arguments.rounds))
        print(f"{case.name}: chose {outcome.chosen}; {describe(outcome)}", flush=True)
    print(f"\n{summary(outcomes)}")


if __name__ == "__main__":
    main()
