"""A segment reduction over the ranks of a process group."""

import math
import zlib
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from skatter.torch._convert import as_integer
from skatter.torch._dispatch import convert
from skatter.torch._forward import gather, segment_reduce
from skatter.torch._plan import Plan
from skatter.torch._segment_options import with_options
from skatter.torch._segments import SegmentReduce


class _Exchange(torch.autograd.Function):
    """Sends `sent[r]` rows to rank r, and returns those that arrive, in the ranks' order."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, sent: list[int], received: list[int], group: Any) -> Tensor:
        ctx.way_back = (received, sent, group)
        result = rows.new_empty(sum(received), *rows.shape[1:])
        # As bytes, since a back end may lack the dtype.
        row_bytes = math.prod(rows.shape[1:]) * rows.element_size()
        dist.all_to_all_single(
            result.view(-1).view(torch.uint8),
            rows.resolve_conj().resolve_neg().contiguous().view(-1).view(torch.uint8),
            [count * row_bytes for count in received],
            [count * row_bytes for count in sent],
            group,
        )
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _Exchange.apply(grad, *ctx.way_back), None, None, None


def _signature(*values: Any) -> int:
    def describe(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        return x.dtype, x.device.type, x.shape[1:], x.requires_grad and torch.is_grad_enabled()

    return zlib.crc32(repr([describe(x) for x in values]).encode())


def sharded_segment_reduce(
    data: Tensor,
    ids: Tensor,
    num_segments: int,
    *,
    reduce: str = "sum",
    weights: Tensor | None = None,
    empty_value: complex | None = None,
    correction: float = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    rule: str = "exact",
    group: Any = None,
) -> Tensor:
    """Reduces the entries that all ranks hold, and returns this rank's shard of the segments.

    The shards are `segment_reduce` of all ranks' entries in the order of their ranks, bit for bit,
    as `torch.tensor_split` would cut it. Every rank of `group` has to make the call, and the
    backward pass too. An error on one rank is raised on all.

    Args:
        data: This rank's entries, along axis 0. There may be none.
        ids: The segment of each.
        num_segments: Of all ranks together.
        reduce, weights, empty_value, correction, wrap_negative, out_of_range, rule: As in
            `segment_reduce`.
        group: A process group, by default the whole world.
    """
    ranks, rank = dist.get_world_size(group), dist.get_rank(group)
    device = _header_device(data, group)
    error, sent, signature = None, [-1] * ranks, 0
    try:
        num_segments = as_integer(num_segments, "num_segments")
        call = SegmentReduce(
            data,
            ids,
            num_segments=num_segments,
            wrap_negative=wrap_negative,
            out_of_range=out_of_range,
            reduce=reduce,
            weights=weights,
            empty_value=empty_value,
            rule=rule,
        )
        call = with_options(call, correction)
        size, longer = divmod(num_segments, ranks)
        starts = [r * size + min(r, longer) for r in range(ranks + 1)]
        owners, ids = _route(call, starts)
        data, weights = call.data, call.weights
        options: dict[str, Any] = {"reduce": reduce, "empty_value": call.empty_value, "rule": rule}
        options["correction"] = float(correction)
        signature = _signature(data, weights, num_segments, options)
        sent = owners.offsets.diff().tolist()
    except Exception as caught:  # Whatever it is, the other ranks have to hear of it.
        error = caught

    header = torch.tensor([[count, signature] for count in sent], device=device)
    received, signatures = _Exchange.apply(header, [1] * ranks, [1] * ranks, group).T.tolist()
    if error is not None:
        raise error
    if -1 in received:
        raise RuntimeError(f"rank {received.index(-1)} was given a bad argument, and says which")
    if len(set(signatures)) > 1:
        raise ValueError(
            "the ranks differ in num_segments, in an option, or in the dtype, device type, slice "
            "shape or requires_grad of data or weights"
        )

    order = owners.order[: sum(sent)]

    def deliver(x: Tensor) -> Tensor:
        return _Exchange.apply(gather(x, order), sent, received, group)

    return segment_reduce(
        deliver(data),
        deliver(ids) - starts[rank],
        num_segments=starts[rank + 1] - starts[rank],
        weights=None if weights is None else deliver(weights),
        **options,
    )


def _header_device(data: Any, group: Any) -> torch.device:
    """Returns a device of one type on all ranks, even where `data` is no tensor at all."""
    if "cpu:" in dist.get_backend_config(group):
        return torch.device("cpu")
    return data.device if isinstance(data, Tensor) and data.is_cuda else torch.device("cuda")


def _route(call: SegmentReduce, starts: list[int]) -> tuple[Plan, Tensor]:
    """Checks the call. Returns its entries grouped by the rank that owns them, and their ids."""
    convert(call)
    call.validate()
    count, data = starts[-1], call.data
    options: dict[str, Any] = {
        "wrap_negative": call.wrap_negative,
        "out_of_range": call.out_of_range,
    }
    # With no columns, this checks the ids' values at no cost per segment.
    segment_reduce(
        torch.empty(len(data), 0, device=data.device), call.ids, num_segments=count, **options
    )
    ids = call.numbered(1, count, call.ids)
    owners = torch.bucketize(ids, torch.tensor(starts, device=ids.device), right=True) - 1
    return Plan(owners, len(starts) - 1, out_of_range="drop"), ids
