"""skatter as a user calls it: on the workload's own arrays, with validation on and no plan."""

import skatter

from benchmarks.arrays import ready_output
from benchmarks.harness import Library, Spellings
from benchmarks.problems import SegmentReduce


def segment_reduce(p: SegmentReduce) -> Spellings:
    out = ready_output(p.out_shape, p.data.dtype)
    yield (
        "segment_reduce",
        lambda: skatter.segment_reduce(
            p.data, offsets=p.offsets, rows=p.rows, reduce=p.reduce, out=out
        ),
    )


LIBRARY = Library(
    "skatter", skatter.__version__, skatter.set_num_threads, {SegmentReduce: segment_reduce}
)
