"""Many calls, and calls for which Python has no memory, leave nothing behind."""

import array
import contextlib
import gc
import itertools
import mmap
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import INDEX_NAMES, SAMPLES
from support import Exporter, assert_same, misaligned

import skatter


def variations():
    """Yields each sample with each way in which an argument is converted or refused."""
    for sample in SAMPLES:
        yield sample, {}
        yield sample, {"no_such_keyword": 1}
        first = sample()[0]
        for out in [np.empty_like(first), Exporter(np.empty_like(first)), first.tolist()]:
            yield sample, {"out": out}
        if sample.function is skatter.segment_reduce:
            yield sample, {"reduce": "?"}
            yield sample, {"reduce": "min", "return_arg": True}
            yield from ((sample, {"empty_value": value}) for value in [2**40, 1j])
        for name, clean in sample.arrays.items():
            forms = [Exporter(clean), clean.tolist(), misaligned(clean), clean[:1], None]
            if name in INDEX_NAMES:
                forms += [clean.astype(np.uint8), clean - 99]
            if name in ("ids", "rows"):
                forms.append(skatter.Plan(clean, 5))
            yield from ((sample, {name: form}) for form in forms)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def test_a_million_mixed_calls_leave_memory_and_references_flat():
    calls = list(variations())
    watched = [x for sample, changes in calls for x in (sample.arrays | changes).values()]
    watched = [x for x in watched if not isinstance(x, str)]
    watched += [x.array for x in watched if isinstance(x, Exporter)]
    watched += [x.dtype for x in watched if isinstance(x, np.ndarray)]

    def run(count):
        for sample, changes in itertools.islice(itertools.cycle(calls), count):
            with contextlib.suppress(IndexError, TypeError, ValueError):
                sample(**changes)
        gc.collect()
        sys._clear_type_cache()  # It keeps the names of attributes.
        references = array.array("q", map(sys.getrefcount, watched))
        return references, sys.getallocatedblocks(), resident_bytes()

    references, blocks, resident = run(50_000)
    references_after, blocks_after, resident_after = run(1_000_000)
    assert references_after == references
    # Any one variation runs often enough for a leak of one object to show.
    assert blocks_after - blocks < 1_000_000 / len(calls) / 2
    assert resident_after - resident < 1 << 20


class Adopter(Exporter):
    """Its library also adopts the results, through DLPack."""

    def __array_namespace__(self):
        return np


def run_without_allocation(number, sample, changes):
    """Returns the results, or None after a MemoryError."""
    testcapi = pytest.importorskip("_testcapi")
    testcapi.set_nomemory(number, number + 1)
    try:
        return sample(**changes)
    except MemoryError:
        return None
    finally:
        testcapi.remove_mem_hooks()


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_each_of_pythons_allocations_may_fail(sample):
    expected = sample()
    arrays = list(sample.arrays.values())
    gc.collect()
    references = [sys.getrefcount(x) for x in arrays]
    for form in [np.asarray, np.ndarray.tolist, Exporter, Adopter]:
        changes = {name: form(x) for name, x in sample.arrays.items()}
        outcomes = [run_without_allocation(n, sample, changes) for n in range(300)]
        assert None in outcomes
        assert outcomes[-1] is not None
        for results in filter(None, outcomes):
            for one, wanted in zip(results, expected, strict=True):
                assert_same(one, wanted)
    del changes
    gc.collect()
    assert [sys.getrefcount(x) for x in arrays] == references
