"""Formats the outcomes of races as Markdown."""

import statistics
from collections.abc import Mapping, Sequence

from benchmarks.harness import Outcome


def table(rows: Sequence[Sequence[str]]) -> str:
    """Returns a table whose header is the first row, padded to read well in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (rows[0], ["-" * width for width in widths], *rows[1:])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def results(
    outcomes: Mapping[str, Outcome], targets: Mapping[str, float], libraries: Sequence[str]
) -> str:
    """Returns a row per workload with a column per peer library, and the mean of the ratios."""
    times = [f"{name} ms" for name in ("skatter", *libraries, "Copy")]
    rows = [["Workload", *times, "Fastest peer", "Ratio", "Target"]]
    for name, outcome in outcomes.items():
        rows.append(
            [
                name,
                _milliseconds(outcome.ours.seconds),
                *(_library_cell(outcome, library) for library in libraries),
                _milliseconds(outcome.copy_seconds),
                f"{outcome.fastest_peer.library} {outcome.fastest_peer.spelling}",
                f"{outcome.ratio:.2f}",
                f"{targets[name]:g}",
            ]
        )
    mean = statistics.geometric_mean(outcome.ratio for outcome in outcomes.values())
    return (
        f"{table(rows)}\n\n"
        f"Geometric mean of the ratios: {mean:.2f}\n\n"
        "Ratio is the fastest peer's time over skatter's. "
        "A time in brackets was too far behind to run in every round."
    )


def spellings(outcome: Outcome) -> str:
    """Returns the time of every spelling in one race, fastest first."""
    ranked = sorted((outcome.ours, *outcome.peers), key=lambda timing: timing.seconds)
    rows = [[t.library, t.spelling, _milliseconds(t.seconds), str(len(t.turns))] for t in ranked]
    return table([["Library", "Spelling", "ms", "Rounds"], *rows])


def _library_cell(outcome: Outcome, library: str) -> str:
    best = outcome.best_of(library)
    if best is None:
        return "-"
    time = _milliseconds(best.seconds)
    return f"({time})" if outcome.retired(best) else time


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"
