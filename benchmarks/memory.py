"""Measures the peak memory that aggregating over a graph takes beyond its inputs and output."""

import argparse
import ctypes
import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path

import skatter
from benchmarks import report
from benchmarks.libraries import with_skatter
from benchmarks.workloads import Inputs, K, M, aggregate_zipf

NODES = 200 * K
EDGES = (2 * M, 20 * M)

PR_SET_THP_DISABLE = 41


def peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def peak_growth(call: Callable[[], object]) -> int:
    """Returns how far the resident set rose during `call`, by the kernel's high-water mark."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)  # A huge page would round the figure up to 2 MB.
    libc.malloc_trim(0)  # The call could hide in freed pages that are still resident.
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the mark to the present size.
    before = peak_resident_bytes()
    call()
    return peak_resident_bytes() - before


def measure(edges: int) -> list[str]:
    problem = aggregate_zipf(Inputs(), NODES, edges)
    problem.reset()  # Maps the output's pages.
    (contender,) = with_skatter.LIBRARY.contenders(problem)
    sizes = (problem.bytes_moved, peak_growth(contender.call), edges * problem.data[0].nbytes)
    return [f"{edges:,}", *(f"{size / 1e6:,.1f}" for size in sizes)]


def main() -> None:
    argparse.ArgumentParser("./bazelw run //benchmarks:memory --", description=__doc__).parse_args()
    # A process for each size, so that the figure includes the first call's threads and code pages.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.map(measure, EDGES, chunksize=1)
    print(
        f"Mean with rows and offsets over {NODES:,} nodes x 64 float32 features, Zipf in-degree, "
        f"{skatter.isa()}, {skatter.get_num_threads()} threads.\n"
    )
    header = ["Edges", "Inputs and output MB", "Peak beyond them MB", "Edges x features MB"]
    print(report.table([header, *rows]))


if __name__ == "__main__":
    main()
