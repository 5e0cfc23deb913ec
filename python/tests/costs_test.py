"""A call's time and memory follow its job, and not the size of its numbers."""

import pytest
from support import run_python

# Leaves room for 32 MiB beside what is mapped already.
CAP_MEMORY = """
import resource

with open("/proc/self/statm") as statm:
    mapped = int(statm.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**25,) * 2)
"""


def run_capped(setup, code):
    imports = "import numpy as np, skatter"
    return run_python(imports, setup, CAP_MEMORY, code, SKATTER_NUM_THREADS="1")


def test_a_softmax_takes_no_memory_for_empty_segments():
    code = """
        for far in (5 * 10**8, 10**12, 2**50):
            for log in (False, True):
                ids, grad = [far, 0, far], [1.0, 1.0, 0.0]
                output = skatter.segment_softmax([1.0, 2.0, 1.0], ids, log=log)
                assert np.allclose(np.exp(output) if log else output, [0.5, 1, 0.5])
                gradient = skatter.segment_softmax_backward(grad, output, ids, log=log)
                assert np.allclose(gradient, np.array([1, 0, -1]) / (2 if log else 4))
            print(skatter.sparse_softmax([[far, 0], [0, far], [far, far]], np.ones(3), [2**62] * 2))
    """
    assert run_capped("", code).splitlines() == ["[1.  0.5 0.5]"] * 3


def test_unique_of_narrow_values_takes_no_memory_for_each():
    code = """
        for dtype in ("bool", "uint8", "int16", "float16"):
            data = zeros.view(dtype)
            for order in ("sorted", "first"):
                results = skatter.unique(data, order=order, return_index=True, return_counts=True)
                print([x.tolist() for x in results] == [[0], [0], [len(data)]])
    """
    assert run_capped("zeros = np.zeros(2**26, np.uint8)", code).split() == ["True"] * 8


@pytest.mark.parametrize(
    "call",
    [
        "segment_reduce(values, ids)",
        "segment_reduce(values, ids, rows=ids, weights=values)",
        "segment_reduce_backward(values, values, ids)",
        "segment_softmax(values, ids)",
        "segment_softmax_backward(values, values, ids)",
    ],
)
def test_shapes_are_checked_before_the_ids_are_read(call):
    code = f"""
        import mmap
        import numpy as np, skatter

        values = np.ones(4)
        unreadable = mmap.mmap(-1, 4096, prot=0)
        ids = np.broadcast_to(np.frombuffer(unreadable, np.int64, 1), 2**30)
        try:
            skatter.{call}
        except ValueError as error:
            print(error)
    """
    assert "1073741824" in run_python(code)
