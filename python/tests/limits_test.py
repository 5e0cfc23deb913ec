"""Absurd sizes are refused at once, and an in-place scatter's cost is free of the table's size."""

import mmap
import re
import resource

import numpy as np
import pytest
from support import assert_same, run_python

import skatter

# A call that reads its input, or starts to fill its output, is killed by one of these.
CAPPED = """
import resource
import numpy as np
from skatter import *

def repeat(value, *shape):
    return np.broadcast_to(value, shape)

one, table, N = np.ones(1), np.ones((1, 1)), 2**31
with open("/proc/self/statm") as statm:
    mapped = int(statm.read().split()[0]) * resource.getpagesize()
spent = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(spent) + 2,) * 2)
"""

ENTRIES, MEMORY = "ValueError: .*2147483647", "MemoryError: "
REFUSED = {
    "Plan(repeat(0, N), 1)": ENTRIES,
    "segment_reduce(repeat(1.0, N), repeat(0, N))": ENTRIES,
    "segment_reduce(one, offsets=[0, 1], rows=repeat(0, N))": ENTRIES,
    "segment_reduce_backward(one, repeat(1.0, N), repeat(0, N))": ENTRIES,
    "segment_softmax(repeat(1.0, N), repeat(0, N))": ENTRIES,
    "segment_softmax_backward(repeat(1.0, N), repeat(1.0, N), repeat(0, N))": ENTRIES,
    "sparse_softmax(repeat(0, N, 2), repeat(1.0, N))": ENTRIES,
    "sparse_softmax_backward(repeat(1.0, N), repeat(1.0, N), repeat(0, N, 2))": ENTRIES,
    "gather_dot([[1.0]], [[1.0]], repeat(0, N), repeat(0, N))": ENTRIES,
    "scatter(one, repeat(0, N), 1.0)": ENTRIES,
    "scatter_elements(one, repeat(0, N), 1.0)": ENTRIES,
    "scatter_nd(one, repeat(0, N, 1), 1.0)": ENTRIES,
    "scatter_backward(one, one, repeat(0, N), one)": ENTRIES,
    "gather(one, repeat(0, 2**16, 2**15))": ENTRIES,
    "gather_elements(one, repeat(0, N))": ENTRIES,
    "gather_nd(one, repeat(0, N, 1))": ENTRIES,
    "gather_backward(repeat(1.0, N), one, repeat(0, N))": ENTRIES,
    "unique(repeat(0, N))": ENTRIES,
    "unique(repeat(0, N, 2), axis=0)": ENTRIES,
    "gather(repeat(1.0, *[1] * 20), repeat(0, *[1] * 20))": "ValueError: .*32",
    "segment_reduce(one, [2**31 - 2])": MEMORY,
    "segment_reduce(one, [2**50])": MEMORY,
    "segment_reduce(one, [2**63 - 1])": "ValueError: ",
    "Plan([0], 2**31 - 2)": MEMORY,
    "Plan([0], 2**50)": f"{MEMORY}|ValueError: .*num_segments",
    "gather(repeat(1.0, 1, 2**30), repeat(0, 2**20))": MEMORY,
    "scatter(repeat(1.0, 2**50), [0], 1.0)": MEMORY,
    "transpose(repeat(1.0, 2**25, 2**25))": MEMORY,
    "transpose(repeat(np.int8(1), 2**31, 2**31))": "ValueError: data",
}


@pytest.mark.parametrize(("call", "message"), REFUSED.items(), ids=list(REFUSED))
def test_refused_under_a_cap_on_memory_and_time(call, message):
    code = f"""
        try:
            {call}
        except MemoryError as error:
            print("MemoryError:", error)
        except ValueError as error:
            print("ValueError:", error)
    """
    assert re.match(message, run_python(CAPPED, code))


def lazy_table(rows):
    """Zeros, each of whose pages faults when it is first read or written."""
    memory = mmap.mmap(-1, rows * 4, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.float32)


@pytest.mark.parametrize(
    "function", [skatter.scatter, skatter.scatter_elements, skatter.scatter_nd]
)
@pytest.mark.parametrize("reduce", ["assign", "sum", "max", "mean", "div"])
def test_100_updates_in_place_touch_only_their_own_pages(function, reduce):
    results = []
    for rows in [1000, 100_000_000]:
        table = lazy_table(rows)
        index = np.arange(100) % 70 * (rows // 70)
        shaped = index[:, None] if function is skatter.scatter_nd else index
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        function(table, shaped, np.arange(1, 101, dtype=np.float32), reduce=reduce, out=table)
        # The large table has 97,000 pages, and a bit for each of its rows would take 3,000.
        assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 500
        results.append(table[index])
    assert_same(*results)
