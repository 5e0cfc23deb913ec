"""Calls release the GIL, so another thread of the program can change an index under them."""

import contextlib
import threading

import numpy as np
import pytest

import skatter

ENTRIES = 300_000
SLOTS = 1000
TABLE = np.ones(SLOTS, np.float32)
VALUES = np.ones(ENTRIES, np.float32)


@pytest.mark.parametrize(
    "call",
    [
        lambda index: skatter.gather(TABLE, index),
        lambda index: skatter.scatter(TABLE, index, VALUES),
        lambda index: skatter.scatter(TABLE, index, VALUES, reduce="sum"),
        lambda index: skatter.segment_reduce(TABLE, offsets=[0, ENTRIES], rows=index),
        lambda index: skatter.segment_softmax(VALUES, index, num_segments=SLOTS),
        lambda index: skatter.Plan(index, SLOTS).order,
        lambda index: skatter.unique(index, return_inverse=True)[1],
    ],
)
def test_a_flipping_index_gives_an_error_or_some_result(call):
    index = np.arange(ENTRIES) % SLOTS
    index[-1] = 0
    expected = call(index)
    stop = threading.Event()

    # NumPy releases the GIL for a long assignment, so the last value flips while a call runs.
    flips = np.resize([2**40, 0], 100_000)
    last = np.lib.stride_tricks.as_strided(index[-1:], flips.shape, [0])

    def flip():
        while not stop.is_set():
            last[:] = flips

    flipper = threading.Thread(target=flip)
    flipper.start()
    try:
        for _ in range(40):
            with contextlib.suppress(IndexError, ValueError):
                assert call(index).shape == expected.shape
    finally:
        stop.set()
        flipper.join()
    np.testing.assert_array_equal(call(index), expected)
