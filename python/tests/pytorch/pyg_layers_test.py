"""Each of PyG's layers gives the same with skatter on and off, and the manual says which fuse."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
import torch
from pyg_compare import EDGES, NODES, WIDTH, compare, graph, values
from torch.nn import Linear
from torch.utils._pytree import tree_leaves
from torch_geometric.nn import conv

import skatter.pyg

PAGE = Path("docs/pyg.md").read_text()
RELATION = ("node", "to", "node")

# These need pyg-lib, torch-cluster, torch-sparse, dgNN or cuGraph.
NEED_PACKAGES = {
    *("CuGraphGATConv", "CuGraphRGCNConv", "CuGraphSAGEConv", "DynamicEdgeConv", "FusedGATConv"),
    *("GravNetConv", "PANConv", "SplineConv", "XConv"),
}
LAYERS = sorted(set(conv.__all__) - NEED_PACKAGES - {"MessagePassing"})


def names_after(label):
    return set(re.findall(r"`(\w+)`", re.search(rf"^\| {label} \|(.*)", PAGE, re.M)[1]))


def make_layer(name):
    """Gives each required parameter a value by its name."""
    inner = {"EdgeConv": Linear(2 * WIDTH, WIDTH), "NNConv": Linear(WIDTH, WIDTH * WIDTH)}
    known = {
        **dict.fromkeys(["channels", "edge_dim", "in_channels", "out_channels", "dim"], WIDTH),
        "aggregators": ["mean", "max", "std"],
        "alpha": 0.1,
        "conv": conv.GCNConv(WIDTH, WIDTH),
        "convs": {RELATION: conv.SAGEConv(WIDTH, WIDTH)},
        "deg": torch.tensor([1, 2, 3]),
        "first_aggr": True,
        "metadata": (["node"], [RELATION]),
        "mlp_f": Linear(3 + WIDTH, WIDTH),
        "mlp_g": Linear(WIDTH, WIDTH),
        "mlp_h": Linear(WIDTH, 3),
        "nn": inner.get(name, Linear(WIDTH, WIDTH)),
        "scalers": ["identity", "amplification"],
    }
    kind = getattr(conv, name)
    parameters = inspect.signature(kind).parameters
    options = {
        x.name: known.get(x.name, 2)
        for x in parameters.values()
        if x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD
    }
    if "heads" in parameters and name != "HypergraphConv":  # That one's are only for attention.
        options["heads"] = 2
    if name == "EGConv":
        options["num_heads"] = 2
    return kind(**options).double()


def make_arguments(name, layer):
    x, edge_index = values(NODES, WIDTH), graph()
    if name in ("HANConv", "HGTConv", "HeteroConv"):
        return {"x_dict": {"node": x}, "edge_index_dict": {RELATION: edge_index}}
    if name == "MeshCNNConv":  # It takes four neighbours for each node.
        edge_index = torch.stack([torch.randint(NODES, (4 * NODES,)), torch.arange(4 * NODES) // 4])
    known = {
        "x": {"DNAConv": values(NODES, 2, WIDTH), "WLConv": torch.arange(NODES) % 3}.get(name, x),
        "edge_index": edge_index,
        "edge_type": torch.randint(2, (EDGES,)),
        "hyperedge_index": edge_index,
        "neg_edge_index": graph(),
        "node_type": torch.randint(2, (NODES,)),
        "normal": values(NODES, 3),
        "pos": values(NODES, 3),
        "pos_edge_index": edge_index,
        "x_0": values(NODES, WIDTH),
    }
    if name in ("GINEConv", "GMMConv", "HEATConv", "NNConv", "PDNConv"):
        known["edge_attr"] = values(EDGES, WIDTH)
    if name != "FAConv":  # It takes no weights unless it is told not to normalize.
        known["edge_weight"] = (torch.rand(EDGES).double() + 0.5).requires_grad_()
    return {x: known[x] for x in inspect.signature(layer.forward).parameters if x in known}


@pytest.fixture
def float64_by_default():
    """Some layers make tensors of the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("float64_by_default")
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_the_same_and_fuses_as_the_manual_says(name):
    torch.manual_seed(0)
    layer = make_layer(name)
    arguments = make_arguments(name, layer)
    outcomes = compare(lambda: layer(**arguments), [*tree_leaves(arguments), *layer.parameters()])
    is_fused = "fused" in outcomes
    assert [
        name in names_after(label)
        for label in ("Fused", "Fused, with gathered scores", "Not fused")
    ] == [
        is_fused and "gathered" not in outcomes,
        is_fused and "gathered" in outcomes,
        not is_fused,
    ]


def test_the_manual_lists_no_other_layers():
    listed = (
        names_after("Fused") | names_after("Fused, with gathered scores") | names_after("Not fused")
    )
    assert listed == set(LAYERS)
    assert names_after("Not tested, since they need other packages") == NEED_PACKAGES


@pytest.mark.parametrize(
    "make",
    [
        lambda: conv.GCNConv(64, 64),
        lambda: conv.SAGEConv(64, 64),
        lambda: conv.SAGEConv(64, 64, "max"),
        lambda: conv.GINConv(Linear(64, 64)),
        lambda: conv.GATConv(64, 32, heads=2),
        lambda: conv.TransformerConv(64, 32, heads=2),
    ],
    ids=["gcn", "sage", "sage_max", "gin", "gat", "transformer"],
)
def test_a_training_step_has_no_tensor_of_edges_by_features(make):
    torch.manual_seed(0)
    layer, x, edge_index = make(), values(50, 64, dtype=torch.float32), torch.randint(50, (2, 2000))

    def largest_operand():
        with torch.profiler.profile(record_shapes=True) as profile:
            layer(x.relu(), edge_index).sum().backward()
        # A deferred tensor is made with the shape of the messages, but is passed to no operator.
        events = [
            x for x in profile.events() if x.name.startswith("aten::") and "view" not in x.name
        ]
        return max(
            torch.Size(shape).numel()
            for x in events
            for shape in x.input_shapes
            if all(type(n) is int for n in shape)
        )

    assert largest_operand() >= 1900 * 64
    with skatter.pyg.enable():
        assert largest_operand() <= 1900 * 8


def test_the_samples_of_the_manual_and_the_docstring():
    text = "\n".join(re.findall(r"^```pycon\n(.*?)^```", PAGE, re.M | re.S))
    test = doctest.DocTestParser().get_doctest(text, {}, "docs/pyg.md", None, 0)
    for results in (doctest.DocTestRunner().run(test), doctest.testmod(skatter.pyg)):
        assert results.attempted > 0
        assert results.failed == 0
    assert not skatter.pyg.is_enabled()
