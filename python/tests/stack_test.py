"""Every function works on a thread with a stack of 64 KiB."""

from pathlib import Path

import pytest
from support import run_python

# In a process of its own, since a stack that overflows is a crash.
ON_A_SMALL_STACK = f"""
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, skatter

sys.path.append({str(Path(__file__).parent)!r})
from samples import SAMPLES

import os
# On AArch64, glibc allows no stack under 128 KiB.
threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
small = ThreadPoolExecutor(1)

def check(function, *arguments, **keywords):
    ours = small.submit(function, *arguments, **keywords).result()
    np.testing.assert_equal(ours, function(*arguments, **keywords))
"""


def test_each_function_in_each_layout():
    code = """
        for sample in SAMPLES:
            for layout in [np.asarray, np.asfortranarray, np.ndarray.tolist]:
                check(sample, **{name: layout(x) for name, x in sample.arrays.items()})
        print("done")
    """
    assert run_python(ON_A_SMALL_STACK, code) == "done"


@pytest.mark.parametrize("threads", ["1", "4"])
def test_large_calls_that_copy_between_layouts(threads):
    code = """
        rng = np.random.default_rng(0)
        ids = rng.integers(3000, size=100_000)
        for width in [1, 3, 40]:
            table = np.asfortranarray(rng.random((3000, width), np.float32))
            entries = rng.random((100_000, width), np.float32)
            out = np.zeros((3000, 2 * width), np.float32)[:, ::2]
            check(skatter.transpose, entries)
            check(skatter.unique, np.asfortranarray(entries.round()), axis=0, return_inverse=True)
            check(skatter.gather_backward, entries, table, ids)
            for reduce in ["sum", "mean", "prod"]:
                check(skatter.scatter, table, ids, entries, reduce=reduce)
                check(skatter.scatter, table, ids, entries, reduce=reduce, out=out)
                check(skatter.scatter_backward, table, table, ids, entries, reduce=reduce)
                check(skatter.segment_reduce, entries, ids, reduce=reduce, out=out)
                check(skatter.segment_reduce_backward, table, entries, ids, reduce=reduce)
        print("done")
    """
    assert run_python(ON_A_SMALL_STACK, code, SKATTER_NUM_THREADS=threads) == "done"
