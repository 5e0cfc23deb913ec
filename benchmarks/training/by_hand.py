"""Work that is written once on `skatter.torch`, and once on PyTorch's own operators.

Those never wait for a GPU to check an index, so skatter's calls defer their faults.
"""

import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

import skatter.torch as sk
from benchmarks.training.case import OURS, STOCK, Case, Step


class Indexing:
    """Gathers and sums along one index, in either library."""

    def __init__(self, way: str, index: Tensor, size: int) -> None:
        self._index, self._size = index, size
        self._plan = sk.Plan(index, size, check="deferred") if way == OURS else None

    def gather(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._index) if self._plan is None else sk.gather(x, self._plan)

    def sum(self, x: Tensor) -> Tensor:
        if self._plan is not None:
            return sk.segment_reduce(x, self._plan)
        return x.new_zeros(self._size, *x.shape[1:]).index_add_(0, self._index, x)


def both_passes(forward: Callable[[], Tensor], *inputs: Tensor) -> Step:
    upstream = torch.randn_like(forward())

    def step() -> Tensor:
        result = forward()
        torch.autograd.grad(result, inputs, upstream)
        return result

    return step


def tiny_sum(way: str) -> Step:
    x, ids = torch.randn(16, 4, requires_grad=True), torch.randint(8, [16])
    if way == OURS:
        return both_passes(lambda: sk.segment_reduce(x, ids, num_segments=8, check="deferred"), x)
    return both_passes(lambda: x.new_zeros(8, 4).index_add_(0, ids, x), x)


def tiny_gather(way: str) -> Step:
    x, index = torch.randn(8, 4, requires_grad=True), torch.randint(8, [16])
    if way == OURS:
        return both_passes(lambda: sk.gather(x, index, check="deferred"), x)
    return both_passes(lambda: x.index_select(0, index), x)


def schnet(molecules: int, way: str) -> Step:
    """Three interactions among all pairs of 20 atoms. A loss on forces takes second derivatives."""
    atoms, width, basis = 20, 128, torch.linspace(0, 5, 50)
    pairs = (~torch.eye(atoms, dtype=torch.bool)).nonzero().T
    edges = torch.cat([pairs + atoms * molecule for molecule in range(molecules)], 1)
    count = molecules * atoms

    def perceptron(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, width), nn.Softplus(), nn.Linear(width, outputs))

    filters = [perceptron(len(basis), width) for _ in range(3)]
    updates = [perceptron(width, width) for _ in range(3)]
    embed, read_out = nn.Embedding(10, width), perceptron(width, 1)
    optimizer = torch.optim.Adam(nn.ModuleList([*filters, *updates, embed, read_out]).parameters())
    elements, forces = torch.randint(10, [count]), torch.randn(count, 3)
    positions = torch.randn(count, 3, requires_grad=True)

    def step() -> Tensor:
        sources, targets = (Indexing(way, index, count) for index in edges)
        distances = (sources.gather(positions) - targets.gather(positions)).norm(dim=1)
        expanded = (-10 * (distances[:, None] - basis).square()).exp()
        x = embed(elements)
        for make_filter, update in zip(filters, updates, strict=True):
            x = x + update(targets.sum(sources.gather(x) * make_filter(expanded)))
        (slope,) = torch.autograd.grad(read_out(x).sum(), positions, create_graph=True)
        loss = functional.mse_loss(-slope, forces)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def mixture_of_experts(tokens: int, way: str) -> Step:
    """Sorts bfloat16 tokens to their top 2 of 8 experts, and combines them by their gates."""
    x = torch.randn(tokens, 1024, dtype=torch.bfloat16, requires_grad=True)
    experts = torch.rand(tokens, 8).topk(2).indices
    sources = experts.flatten().argsort(stable=True) // 2
    gates = torch.rand(2 * tokens, dtype=torch.bfloat16, requires_grad=True)

    def ours() -> Tensor:
        routed = sk.gather(x, sources, check="deferred")
        return sk.segment_reduce(
            routed, sources, num_segments=tokens, weights=gates, check="deferred"
        )

    def stock() -> Tensor:
        weighted = x.index_select(0, sources) * gates[:, None]
        return torch.zeros_like(x).index_add_(0, sources, weighted)

    return both_passes(ours if way == OURS else stock, x, gates)


def embedding_tables(way: str) -> Step:
    """SGD on 8 tables of 1M x 64, each read by 2,048 bags of 20 rows with Zipf's law."""
    size, bags, length = 1_000_000, 2048, 20
    tables = [torch.randn(size, 64, requires_grad=True) for _ in range(8)]
    optimizer = torch.optim.SGD(tables, lr=0.1)
    draws = 4 * len(tables) * bags * length
    all_rows = torch.multinomial(1 / (torch.randperm(size) + 1), draws, replacement=True)
    batches = itertools.cycle(all_rows.view(4, len(tables), -1))
    offsets = length * torch.arange(bags + 1)

    def pool(table: Tensor, rows: Tensor) -> Tensor:
        if way == OURS:
            return sk.segment_reduce(
                table, offsets=offsets, rows=rows, sparse_grad=True, check="deferred"
            )
        return functional.embedding_bag(rows, table, offsets[:-1], mode="sum", sparse=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = torch.cat(list(map(pool, tables, next(batches))), 1).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def case(set_up: Callable[[str], Step], target: float, tolerance: float = 1e-3) -> Case:
    return Case({way: partial(set_up, way) for way in (STOCK, OURS)}, target, tolerance)


CASES = {
    "A sum of 16 x 4": case(tiny_sum, 0.7),
    "A gather of 16 x 4": case(tiny_gather, 0.7),
    "SchNet, 4 molecules": case(partial(schnet, 4), 1.1),
    "SchNet, 32 molecules": case(partial(schnet, 32), 1.1),
    "Experts, 16 tokens": case(partial(mixture_of_experts, 16), 0.8, tolerance=0.02),
    "Experts, 4,096 tokens": case(partial(mixture_of_experts, 4096), 2, tolerance=0.02),
    "Embedding tables": case(embedding_tables, 1.2),
}
