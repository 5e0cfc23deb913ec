"""The CUDA targets, and the table that judges each race against them."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks import report
from benchmarks.cuda.workloads import WORKLOADS
from benchmarks.harness import Outcome

# The names of the libraries, and the copy.
OURS = "skatter"
PLANNED = "With plan"
PYTORCH = "PyTorch"
DETERMINISTIC = "PyTorch det."
COPY = "Copy"
COLUMNS = (OURS, PLANNED, PYTORCH, DETERMINISTIC, "JAX", "cuSPARSE", COPY)


def _seconds(outcome: Outcome, column: str) -> float | None:
    if column == COPY:
        return outcome.copy_seconds
    timing = outcome.ours if column == OURS else outcome.best_of(column)
    return timing.seconds if timing else None


@dataclass(frozen=True)
class Target:
    """`contender` is to be at least `ratio` times as fast as `reference`."""

    contender: str
    ratio: float
    reference: str

    def measured(self, outcome: Outcome) -> float | None:
        ours, theirs = (_seconds(outcome, column) for column in (self.contender, self.reference))
        return theirs / ours if ours and theirs else None

    def is_met(self, outcome: Outcome) -> bool:
        return (self.measured(outcome) or 0) >= self.ratio

    def verdict(self, outcome: Outcome) -> str:
        who = "plan " if self.contender == PLANNED else ""
        measured = self.measured(outcome)
        if measured is None:
            return f"{who}not judged, for want of {self.reference}"
        word = "meets" if self.is_met(outcome) else "MISSES"
        return f"{who}{measured:.2f} x {self.reference} {word} {self.ratio:g}"


_BANDWIDTH = (Target(OURS, 0.85, COPY),)
_SOFTMAX = (Target(OURS, 4, PYTORCH),)
_UNPLANNED = (Target(OURS, 2, DETERMINISTIC),)
_SCATTER = (*_UNPLANNED, Target(PLANNED, 1, PYTORCH))
# Where atomics contend, or are loops of compare-and-swap.
_HARD_SCATTER = (*_UNPLANNED, Target(PLANNED, 3, PYTORCH))

TARGETS: Mapping[str, tuple[Target, ...]] = {
    "scatter_add": _SCATTER,
    "scatter_add_zipf": _HARD_SCATTER,
    "scatter_add_bf16": _HARD_SCATTER,
    "scatter_add_scalar": _SCATTER,
    "scatter_max": _HARD_SCATTER,
    "scatter_assign": _SCATTER,
    "scatter_tiny": _SCATTER,
    "elements_axis0": _UNPLANNED,
    "elements_axis1": _UNPLANNED,
    "segment_sum": _BANDWIDTH,
    "segment_max_zipf": _BANDWIDTH,
    "softmax_heads": _SOFTMAX,
    "softmax_scalar": _SOFTMAX,
    "coo_softmax_sorted": _SOFTMAX,
    "coo_softmax_shuffled": _SOFTMAX,
    "transpose_2d": _BANDWIDTH,
    "transpose_2d_u8": _BANDWIDTH,
    "transpose_nhwc_f16": _BANDWIDTH,
    "transpose_6d": _BANDWIDTH,
    "gather": _BANDWIDTH,
}

_HEADER = (
    "Workload".ljust(max(map(len, WORKLOADS))),
    "GB".ljust(len("1.23e-07")),
    *(f"{column} ms".ljust(len("0.000123")) for column in COLUMNS),
    "Targets".ljust(66),
)


def header() -> str:
    return report.table([_HEADER])


def row(name: str, bytes_moved: int, outcome: Outcome) -> str:
    times = (_seconds(outcome, column) for column in COLUMNS)
    cells = (
        name,
        f"{bytes_moved / 1e9:.3g}",
        *(report.milliseconds(time) if time else "-" for time in times),
        "; ".join(target.verdict(outcome) for target in TARGETS.get(name, ())) or "none",
    )
    return report.table([_HEADER, cells]).splitlines()[-1]


def summary(outcomes: Mapping[str, Outcome]) -> str:
    met = [
        target.is_met(outcome)
        for name, outcome in outcomes.items()
        for target in TARGETS.get(name, ())
    ]
    return (
        f"Targets met: {sum(met)} of {len(met)}. "
        '"2 x PyTorch" is twice the speed of its fastest spelling.'
    )
