"""sharded_segment_reduce, with gloo on the loopback interface."""

import os
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from calls import assert_same, with_grad

import skatter.torch as sk

ENTRIES = 3000  # Several blocks of the fold for each segment.
OPTIONS = [
    *({"reduce": reduce} for reduce in ["sum", "mean", "max", "prod", "logsumexp"]),
    {"reduce": "std", "correction": 1},
    {"reduce": "min", "rule": "first", "empty_value": 9},
    {"wrap_negative": True, "out_of_range": "drop"},
    {"out_of_range": "clamp"},
]


def check_bits(group):
    ranks, rank = group.size(), group.rank()
    # Of three ranks, the second has no entries.
    cuts = {1: [], 2: [700], 3: [1900, 1900]}[ranks]
    generator = torch.Generator().manual_seed(0)
    for dtype, count, options in [
        *((torch.float32, 5, options) for options in OPTIONS),
        (torch.bfloat16, 2, {}),
    ]:
        spare = 3 if "out_of_range" in options else 0
        ids = torch.randint(-2 * spare, count + spare, (ENTRIES,), generator=generator)
        ids[ids == 3] = 0
        values = [
            (torch.randn(shape, generator=generator) / 8 + 1).to(dtype)
            for shape in [(ENTRIES, 2, 3), (ENTRIES, 2)]
        ]
        upstream = torch.randn(count, 2, 3, generator=generator).to(dtype)

        data, weights = with_grad(values)
        whole = sk.segment_reduce(data, ids, num_segments=count, weights=weights, **options)
        expected = torch.autograd.grad(whole, [data, weights], upstream)

        data, weights = with_grad([x.tensor_split(cuts)[rank] for x in values])
        own = ids.tensor_split(cuts)[rank]
        shard = sk.sharded_segment_reduce(data, own, count, weights=weights, group=group, **options)
        assert_same(shard, whole.tensor_split(ranks)[rank])
        actual = torch.autograd.grad(shard, [data, weights], upstream.tensor_split(ranks)[rank])
        assert_same(actual, [x.tensor_split(cuts)[rank] for x in expected])


def check_errors(rank):
    data, ids = torch.ones(2), torch.tensor([0, 7 if rank == 1 else 1])
    with pytest.raises(
        IndexError if rank == 1 else RuntimeError, match=r"ids\[1\] is 7|rank 1 was"
    ):
        sk.sharded_segment_reduce(data, ids, 4)
    for own, count in [(data, 8 + rank), (data.clone().requires_grad_(rank == 0), 8)]:
        with pytest.raises(ValueError, match="the ranks differ"):
            sk.sharded_segment_reduce(own, ids, count)
    good = {"data": data, "ids": ids * 0, "num_segments": 3}
    for bad in [
        {"data": None},
        {"data": torch.ones(())},
        {"ids": "01"},
        {"ids": ids.to("meta")},
        {"num_segments": 2.5},
        {"weights": [1.0]},
        {"reduce": "median"},
    ]:
        error, message = ((TypeError, ValueError), None) if rank == 1 else (RuntimeError, "rank 1")
        with pytest.raises(error, match=message):
            sk.sharded_segment_reduce(**(good | bad if rank == 1 else good))
    as_lists = good | {"data": [1.0, 1.0], "ids": [0, 0]} if rank == 1 else good
    assert sk.sharded_segment_reduce(**as_lists).tolist() == [6 if rank == 0 else 0]
    assert sk.sharded_segment_reduce(data.int(), ids * 0, 3).tolist() == [6 if rank == 0 else 0]


def run(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=120), world_size=3, rank=rank
    )
    for ranks in [1, 2, 3]:
        group = dist.new_group(list(range(ranks)))
        if rank < ranks:
            check_bits(group)
    check_errors(rank)
    dist.destroy_process_group()
    store.with_name(f"done{rank}").touch()


def test_one_two_and_three_ranks_have_the_bits_of_one_process(tmp_path):
    torch.multiprocessing.spawn(run, (tmp_path / "store",), nprocs=3)
    assert len(list(tmp_path.glob("done*"))) == 3
