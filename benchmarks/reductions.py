"""Races bags of 8-bit rows against PyTorch's quantised embedding_bag, and var against mean."""

import argparse
import statistics
from functools import partial

import numpy as np
import torch

import skatter
from benchmarks import harness, report
from benchmarks.harness import Call

# The rows and the width of a table, and the rows in a bag.
BAGS = [
    (1_000_000, 32, 20),
    (1_000_000, 64, 20),
    (1_000_000, 128, 20),
    (1_000_000, 64, 100),
    (10_000, 64, 20),
    (10_000, 128, 20),
]
LOOKUPS = 200_000

# The entries, their width, and the mean length of a segment.
SEGMENTS = [(1_000_000, 64, 10), (4_000, 64, 10), (2_000_000, 4, 10), (8_000_000, 1, 16)]


def race(first: Call, second: Call, rounds: int) -> list[str]:
    """Returns each call's milliseconds, and the second's time over the first's."""
    turns: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        for call, own in zip((first, second), turns, strict=True):
            harness.wait_until_idle()
            own.append(harness.take_turn(call))
    a, b = map(statistics.median, turns)
    return [f"{a * 1e3:.3g}", f"{b * 1e3:.3g}", f"{b / a:.2f}"]


def bags(rng: np.random.Generator, height: int, width: int, length: int) -> tuple[Call, Call]:
    """Both libraries read PyTorch's packed table, whose rows end with their scale and bias."""
    table = torch.from_numpy(rng.standard_normal((height, width), np.float32))
    packed = torch.ops.quantized.embedding_bag_byte_prepack(table)
    codes = packed.numpy()[:, :width]
    scale, bias = packed.numpy()[:, width:].view(np.float32).T
    rows = rng.integers(height, size=LOOKUPS)
    offsets = np.arange(0, LOOKUPS + 1, length)
    ours = partial(
        skatter.segment_reduce,
        codes,
        offsets=offsets,
        rows=rows,
        scale=scale,
        bias=bias,
        dtype=np.float32,
    )
    peer = partial(
        torch.ops.quantized.embedding_bag_byte_rowwise_offsets,
        packed,
        torch.from_numpy(rows),
        torch.from_numpy(offsets),
        include_last_offset=True,
    )
    np.testing.assert_allclose(ours(), peer().numpy(), atol=1e-3)
    return ours, peer


def moments(rng: np.random.Generator, entries: int, width: int, length: int) -> tuple[Call, Call]:
    data = rng.standard_normal((entries, width), np.float32)
    cuts = np.sort(rng.integers(entries + 1, size=entries // length - 1))
    reduce = partial(skatter.segment_reduce, data, offsets=np.concatenate([[0], cuts, [entries]]))
    return partial(reduce, reduce="mean"), partial(reduce, reduce="var")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m benchmarks.reductions", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="default: %(default)s")
    rounds = parser.parse_args().rounds
    rng = np.random.default_rng(0)
    for header, make, shapes in (
        (["Table", "Bag", "skatter ms", "PyTorch ms", "Ratio"], bags, BAGS),
        (["Data", "Segment", "mean ms", "var ms", "Ratio"], moments, SEGMENTS),
    ):
        lines = [
            [f"{height:,} x {width}", str(length), *race(*make(rng, height, width, length), rounds)]
            for height, width, length in shapes
        ]
        print(report.table([header, *lines]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
