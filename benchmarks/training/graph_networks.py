"""Two-layer PyTorch Geometric models. Their only use of skatter is `skatter.pyg.enable()`."""

import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential, functional
from torch_geometric import nn
from torch_geometric.utils import to_torch_csr_tensor

import skatter.pyg
from benchmarks.training.case import CSR, OURS, STOCK, Case, Step

WIDTH, HEADS, CLASSES = 128, 8, 16
NODES, EDGES = 60_000, 1_000_000
GRAPHS, GRAPH_NODES, GRAPH_EDGES = 128, 24, 50

Layer = Callable[[], Module]


def gin() -> Module:
    return nn.GINConv(Sequential(Linear(WIDTH, WIDTH), ReLU(), Linear(WIDTH, WIDTH)))


gat = partial(nn.GATConv, WIDTH, WIDTH // HEADS, heads=HEADS)


class Network(Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.first, self.second, self.classify = layer(), layer(), Linear(WIDTH, CLASSES)

    def forward(self, x: Tensor, edges: Tensor, batch: Tensor | None = None) -> Tensor:
        x = self.second(self.first(x, edges).relu(), edges).relu()
        return self.classify(x if batch is None else nn.global_mean_pool(x, batch, GRAPHS))


def power_law_edges() -> Tensor:
    """Unsorted edges with no loops or repeats. The r-th busiest node has weight r^-0.75."""
    ranks = torch.randperm(NODES) + 1
    sources, targets = torch.multinomial(ranks**-0.75, 2 * EDGES, replacement=True).view(2, -1)
    pairs = (sources * NODES + targets)[sources != targets].unique()
    return torch.stack(torch.unravel_index(pairs[torch.randperm(len(pairs))], (NODES, NODES)))


def trainer(layer: Layer, way: str) -> Callable[..., Tensor]:
    if way == OURS:
        skatter.pyg.enable()
    network = Network(layer)
    optimizer = torch.optim.Adam(network.parameters())

    def train(labels: Tensor, *inputs: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(network(*inputs), labels)
        loss.backward()
        optimizer.step()
        return loss

    return train


def one_large_graph(layer: Layer, way: str) -> Step:
    edges = power_law_edges()
    if way == CSR:
        edges = to_torch_csr_tensor(edges.flip(0), size=NODES)
    x, labels = torch.randn(NODES, WIDTH), torch.randint(CLASSES, [NODES])
    return partial(trainer(layer, way), labels, x, edges)


def batches_of_small_graphs(layer: Layer, way: str) -> Step:
    batch = torch.arange(GRAPHS).repeat_interleave(GRAPH_NODES)
    first_nodes = GRAPH_NODES * torch.arange(GRAPHS).repeat_interleave(GRAPH_EDGES)
    all_edges = first_nodes + torch.randint(GRAPH_NODES, [16, 2, GRAPHS * GRAPH_EDGES])
    x, labels = torch.randn(len(batch), WIDTH), torch.randint(CLASSES, [GRAPHS])
    train, graphs = trainer(layer, way), itertools.cycle(all_edges)
    # A loader makes new tensors for each batch, so no plan outlives a step.
    return lambda: train(labels, x, next(graphs).clone(), batch.clone())


def large(layer: Layer, target: float) -> Case:
    return Case({way: partial(one_large_graph, layer, way) for way in (STOCK, CSR, OURS)}, target)


def small(layer: Layer, target: float) -> Case:
    ways = {way: partial(batches_of_small_graphs, layer, way) for way in (STOCK, OURS)}
    return Case(ways, target)


CASES = {
    "GCNConv": large(partial(nn.GCNConv, WIDTH, WIDTH), 8),
    "SAGEConv": large(partial(nn.SAGEConv, WIDTH, WIDTH), 3.5),
    "SAGEConv, max": large(partial(nn.SAGEConv, WIDTH, WIDTH, aggr="max"), 6.5),
    "GINConv": large(gin, 3.3),
    "GATConv": large(gat, 8),
    "TransformerConv": large(partial(nn.TransformerConv, WIDTH, WIDTH // HEADS, heads=HEADS), 7),
    "GINConv, small graphs": small(gin, 1.1),
    "GATConv, small graphs": small(gat, 1.1),
}
