"""Counts a call's instructions on many threads, over those on one. It needs Valgrind."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import report

THREADS = 2, 4, 8, 16, 64
# Each is a call, and its entries, slots and width.
CASES = [
    ("sum", 1_000_000, 256, 1),
    ("sum", 1_000_000, 100_000, 1),
    ("sum", 100_000, 3000, 1),
    ("sum", 100_000, 4_000_000, 1),
    ("sum", 400_000, 40_000, 4),
    ("sum", 100_000, 1000, 16),
    ("sum", 100_000, 10_000, 64),
    ("max", 1_000_000, 100_000, 1),
    ("assign", 1_000_000, 100_000, 1),
    ("assign", 400_000, 400_000, 1),
    ("sum by ids", 100_000, 1_000_000, 1),
    ("max backward", 400_000, 10_000, 1),
]


def instructions(*arguments: object) -> int:
    functions = "scatter", "segment_reduce", "segment_reduce_backward"
    command = [
        "valgrind",
        "--tool=callgrind",
        "--callgrind-out-file=/dev/null",
        *(f"--toggle-collect=skatter_{function}" for function in functions),
        str(Path(__file__).with_name("one_call")),
        *map(str, arguments),
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return int(re.findall(r"Collected : (\d+)", output)[0])


def main() -> None:
    if shutil.which("valgrind") is None:
        sys.exit("This benchmark needs valgrind on the PATH.")
    rows = [["Call", "Instructions an entry", *(f"{count} threads" for count in THREADS)]]
    for case in CASES:
        call, entries, slots, width = case
        alone = instructions(*case, 1)
        ratios = (f"{instructions(*case, count) / alone:.2f}" for count in THREADS)
        rows.append(
            [f"{call}, {entries} x {width}, {slots} slots", f"{alone / entries:.1f}", *ratios]
        )
    print(report.table(rows))


if __name__ == "__main__":
    main()
