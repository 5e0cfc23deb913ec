"""Checks that a peer answers the same question as skatter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.arrays import Array
from benchmarks.harness import Call, Contender
from benchmarks.problems import MismatchError
from benchmarks.random_calls.inputs import Inputs


def _results(x: Inputs, call: Call, convert: Callable[[Any], Array]) -> list[Array]:
    before = x.table.copy() if x.case.in_place else None
    result = call()
    parts = result if isinstance(result, tuple) else (result,)
    arrays = [convert(part).copy() for part in parts if part is not None]
    if before is not None:
        x.table[...] = before
    # Peers give a gradient to overwritten updates too, and mark an empty segment's arg otherwise.
    return arrays[:1] if x.case.reduce == "assign" or x.case.return_arg else arrays


def _differ(ours: Array, theirs: Array) -> bool:
    # An empty segment is 0 here, and may be infinite or NaN there.
    theirs = np.nan_to_num(theirs, copy=False, neginf=0).reshape(ours.shape)
    if ours.dtype.kind in "iu":
        return not np.array_equal(ours, theirs)
    return bool(abs(ours - theirs).sum() > 0.01 * abs(ours).sum() + 1e-6 * ours.size)


def check(
    x: Inputs, ours: Call, peers: list[Contender], convert: Callable[[Any], Array] = np.asarray
) -> None:
    """Leaves 16-bit floats out, in which peers round every partial sum. Their spellings are those
    of the other dtypes."""
    if "16" in x.case.dtype:
        return
    if x.case.backward and x.case.reduce == "max" and x.case.rows:
        # A row that is read twice ties with itself, and this spelling shares few ties evenly.
        peers = [peer for peer in peers if peer.spelling != "segment_reduce"]
    expected = _results(x, ours, convert)
    for peer in peers:
        if any(map(_differ, expected, _results(x, peer.call, convert))):
            raise MismatchError(f"{peer.library} {peer.spelling} disagrees with skatter")
