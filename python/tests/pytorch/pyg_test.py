"""The switch, the plans, and what else models are put through: hooks, compilers, pickles."""

import contextlib
import gc
import inspect
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch_geometric
from pyg_compare import EDGES, NODES, WIDTH, compare, graph, values
from torch.utils.checkpoint import checkpoint
from torch_geometric import EdgeIndex, nn, utils
from torch_geometric.explain import Explainer, GNNExplainer

import skatter
import skatter.pyg
import skatter.torch as sk


@pytest.fixture(autouse=True)
def clean_start():
    torch.manual_seed(0)
    skatter.pyg.report(reset=True)
    yield
    skatter.pyg.disable()


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.SAGEConv(WIDTH, WIDTH, "max")
        self.second = nn.GATConv(WIDTH, WIDTH // 2, heads=2, add_self_loops=False)
        self.third = nn.TransformerConv(WIDTH, WIDTH // 2, heads=2)

    def forward(self, x, edge_index):
        return self.third(self.second(self.first(x, edge_index).relu(), edge_index), edge_index)


def check(model, *args, **kwargs):
    inputs = [x for x in torch.utils._pytree.tree_leaves(args) if isinstance(x, torch.Tensor)]
    return compare(lambda: model(*args, **kwargs), [*inputs, *model.double().parameters()])


def insides():
    functions = (utils.scatter, utils.segment, utils.softmax)
    return dict(vars(nn.MessagePassing)), [
        (f.__code__, dict(vars(f)), dict(f.__globals__)) for f in functions
    ]


def test_the_switch_nests_and_leaves_no_trace():
    before, signature = insides(), inspect.signature(utils.scatter)
    with skatter.pyg.enable():
        with skatter.pyg.enable():
            assert inspect.signature(utils.scatter) == signature
        assert skatter.pyg.is_enabled()
        assert sk.is_enabled()
        assert insides() != before
    assert (skatter.pyg.is_enabled(), sk.is_enabled(), insides()) == (False, False, before)
    skatter.pyg.enable()
    gc.collect()
    assert skatter.pyg.is_enabled()
    skatter.pyg.disable()
    assert (skatter.pyg.is_enabled(), sk.is_enabled(), insides()) == (False, False, before)


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        (torch_geometric, "__version__", "2.80.0", "supports PyTorch Geometric 2.8, but"),
        (utils, "scatter", utils.segment, "whose scatter has been changed"),
        (
            nn.MessagePassing,
            "_index_select_safe",
            lambda self, src, index: src,
            "_index_select_safe",
        ),
    ],
)
def test_an_unknown_pyg_is_refused(monkeypatch, owner, name, value, message):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(RuntimeError, match=message):
        skatter.pyg.enable()
    assert (skatter.pyg.is_enabled(), sk.is_enabled()) == (False, False)


@pytest.mark.parametrize("kind", [nn.SAGEConv, nn.GATConv, nn.TransformerConv])
def test_bipartite_graphs(kind):
    layer, x = kind((WIDTH, 3), WIDTH), (values(NODES, WIDTH), values(5, 3))
    assert "fused" in check(layer, x, graph(NODES, 5))


@pytest.mark.parametrize("kind", [nn.GCNConv, nn.GATConv, nn.TransformerConv])
def test_flow(kind):
    layer = kind(WIDTH, WIDTH, flow="target_to_source")
    assert "fused" in check(layer, values(NODES, WIDTH), graph())


@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.TransformerConv])
def test_attention_weights_and_dropout(kind):
    layer = kind(WIDTH, WIDTH, heads=2, dropout=0.5)
    assert "fused" in check(layer, values(NODES, WIDTH), graph(), return_attention_weights=True)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.int(),
        lambda x: x.T.contiguous().T,
        lambda x: EdgeIndex(x, sparse_size=(NODES, NODES)).sort_by("col")[0],
    ],
    ids=["int32", "strided", "EdgeIndex"],
)
def test_other_kinds_of_edge_index(convert):
    model, x, edge_index = Network().double(), values(NODES, WIDTH), graph()
    # The reference gets int64, since PyTorch 2.13's own gradient is wrong for int32.
    converted = convert(edge_index)
    outcomes = compare(lambda: model(x, converted if skatter.pyg.is_enabled() else edge_index), [x])
    assert {"fused", "dot"} <= outcomes


def test_sorted_edges_under_deterministic_algorithms():
    """PyG then aggregates by `segment`, with the offsets of the EdgeIndex."""
    edge_index = EdgeIndex(graph(), sparse_size=(NODES, NODES)).sort_by("col")[0]
    torch.use_deterministic_algorithms(True)
    try:
        assert check(nn.SAGEConv(WIDTH, WIDTH), values(NODES, WIDTH), edge_index) == {"fused"}
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_no_edges_and_sparse_adjacency():
    assert check(Network(), values(NODES, WIDTH), graph()[:, :0]) == set()
    adjacency = utils.to_torch_csr_tensor(graph(), size=NODES).double()
    check(nn.GCNConv(WIDTH, WIDTH), values(NODES, WIDTH), adjacency)


def test_several_aggregations_and_decomposed_layers():
    layer = nn.SAGEConv(WIDTH, WIDTH, ["mean", "max", "sum"])
    assert check(layer, values(NODES, WIDTH), graph()) == {"fused"}
    layer = nn.GCNConv(WIDTH, WIDTH, decomposed_layers=2)
    assert check(layer, values(NODES, WIDTH), graph()) == {"fused"}


def test_hooks_see_and_change_the_messages():
    layer, x, edge_index, seen = (
        nn.GCNConv(WIDTH, WIDTH).double(),
        values(NODES, WIDTH),
        graph(),
        [],
    )
    layer.register_message_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]["x_j"]))
    layer.register_message_forward_hook(lambda _, inputs, out: seen.append(out) or out.tanh())
    layer.register_aggregate_forward_hook(lambda _, inputs, out: out + 1)
    layer.aggr_module.register_full_backward_hook(lambda _, grads, __: (2 * grads[0],))
    assert compare(lambda: (layer(x, edge_index), *seen[-2:]), [x]) == {"gathered"}


def test_a_backward_hook_on_the_aggregation():
    layer = nn.SAGEConv(WIDTH, WIDTH)
    layer.aggr_module.register_full_backward_hook(lambda _, grads, __: (2 * grads[0],))
    assert check(layer, values(NODES, WIDTH), graph())


def test_checkpoints_around_a_layer_and_inside_one():
    class Frugal(nn.SimpleConv):
        def forward(self, x, edge_index, w):
            return checkpoint(super().forward, x, edge_index, w, use_reentrant=False)

    model, x, edge_index = Network().double(), values(NODES, WIDTH), graph()
    assert "fused" in compare(lambda: checkpoint(model, x, edge_index, use_reentrant=False), [x])
    check(Frugal(), x, edge_index, values(EDGES))


def test_an_explainer():
    task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(Network(), GNNExplainer(3), "phenomenon", task, "object", "object")
    x, edge_index, target = torch.randn(NODES, WIDTH), graph(), torch.randn(NODES, WIDTH)

    def masks():
        explanation = explainer(x, edge_index, target=target)
        return explanation.edge_mask, explanation.node_mask

    assert "fused" in compare(masks)


def test_to_hetero():
    relations = [("a", "to", "b"), ("b", "to", "a")]
    with skatter.pyg.enable():
        model = nn.to_hetero(Network(), (["a", "b"], relations))
    x = {"a": values(NODES, WIDTH), "b": values(5, WIDTH)}
    edges = dict(zip(relations, [graph(NODES, 5), graph(5, NODES)], strict=True))
    assert "fused" in check(model, x, edges)


def test_autocast():
    x, edge_index = values(NODES, WIDTH, dtype=torch.float32), graph()
    for layer in (nn.GCNConv(WIDTH, WIDTH), nn.GATConv(WIDTH, 2), nn.TransformerConv(WIDTH, 2)):
        run = torch.autocast("cpu")(lambda layer=layer: layer(x, edge_index))
        assert "fused" in compare(run, [x], rtol=0.05, atol=0.05)


def test_torch_compile_gets_one_graph():
    model, x, edge_index = nn.GATConv(WIDTH, WIDTH).double(), values(NODES, WIDTH), graph()
    model.add_self_loops = False
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    compare(lambda: (compiled if skatter.pyg.is_enabled() else model)(x, edge_index), [x])


def test_torch_compile_gets_the_same_graphs_around_breaks():
    layer, x, edge_index = nn.GCNConv(WIDTH, WIDTH), torch.randn(NODES, WIDTH), graph()

    def model():  # It breaks where GCNConv drops loops, and where pooling counts the graphs.
        return nn.global_add_pool(layer(x, edge_index), torch.arange(NODES) // 3)

    def graphs():
        sizes = []
        torch.compiler.reset()
        result = torch.compile(model, backend=lambda g, _: sizes.append(len(g.graph.nodes)) or g)()
        return result.detach(), torch.tensor(sizes)

    assert compare(graphs) == set()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchscript_and_torch_func():
    model, x, edge_index = nn.AGNNConv().double(), values(NODES, WIDTH), graph()
    with skatter.pyg.enable():
        scripted, traced = torch.jit.script(model), torch.jit.trace(model, (x, edge_index))
    for converted in (scripted, traced):
        assert "skatter::" not in str(converted.inlined_graph)
        torch.testing.assert_close(converted(x, edge_index), model(x, edge_index))
    compare(lambda: torch.func.jacrev(model)(x.detach(), edge_index).detach())


def test_pickles_and_state_dicts_hold_nothing_of_skatter():
    model, x, edge_index = Network().double(), values(NODES, WIDTH), graph()
    model.function = utils.scatter
    names = list(model.state_dict())
    with skatter.pyg.enable():
        model(x, edge_index)
        saved = pickle.dumps(model)
        assert list(model.state_dict()) == names
        copy = pickle.loads(saved)
    assert b"skatter" not in saved
    assert "fused" in check(copy, x, edge_index)


def test_losses_have_the_same_bits_on_any_number_of_threads():
    edge_index, x = torch.randint(2000, (2, 60_000)), torch.randn(2000, WIDTH)

    def losses(threads):
        skatter.set_num_threads(threads)
        torch.manual_seed(0)
        model = Network()
        optimiser = torch.optim.Adam(model.parameters(), 0.1)
        for _ in range(3):
            optimiser.zero_grad()
            (loss := model(x, edge_index).square().mean()).backward()
            optimiser.step()
            yield loss.item()

    threads = skatter.get_num_threads()
    skatter.pyg.enable()
    try:
        assert list(losses(1)) == list(losses(2)) == list(losses(5))
    finally:
        skatter.set_num_threads(threads)


def test_threads_may_share_a_layer_and_a_graph():
    layer, edge_index, inputs = nn.GCNConv(WIDTH, WIDTH), graph(), torch.randn(32, NODES, WIDTH)
    with ThreadPoolExecutor(4) as pool:
        assert compare(
            lambda: [x.detach() for x in pool.map(lambda x: layer(x, edge_index), inputs)]
        ) == {"fused"}


@pytest.fixture
def plans(monkeypatch):
    """A weak reference to each plan that has been built."""
    built, build = [], sk.Plan.__init__

    def watched(self, *args, **kwargs):
        build(self, *args, **kwargs)
        built.append(weakref.ref(self))

    monkeypatch.setattr(sk.Plan, "__init__", watched)
    return built


def test_plans_serve_all_layers_and_steps_and_die_with_the_graph(plans):
    """GCNConv and GATConv make a new edge_index with loops in each call."""
    layers = [nn.GCNConv(WIDTH, WIDTH), nn.GATConv(WIDTH, WIDTH), nn.SAGEConv(WIDTH, WIDTH)]
    x, edge_index = torch.randn(NODES, WIDTH), graph()
    skatter.pyg.enable()
    with torch.inference_mode():
        layers[0](x, edge_index)
    for _ in range(3):
        sum(layer(x, edge_index) for layer in layers).sum().backward()
    assert len(plans) == 4  # Sources and targets, with loops and without.
    assert all(plan() is not None for plan in plans)
    reference = weakref.ref(edge_index)
    gc.disable()
    try:
        del edge_index
        assert [x() for x in (reference, *plans)] == [None] * 5
    finally:
        gc.enable()


def test_plans_of_a_graph_that_the_layer_holds(plans):
    class Fixed(nn.SimpleConv):
        def forward(self, x):
            return super().forward(x, self.edge_index)

    layer = Fixed()
    layer.edge_index = graph()
    skatter.pyg.enable()
    layer(layer(torch.randn(NODES, WIDTH)))
    assert len(plans) == 2
    del layer.edge_index
    assert not any(plan() for plan in plans)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("alias", [lambda x: x, lambda x: x.data, lambda x: x.numpy()])
def test_plans_follow_a_graph_that_changes_in_place(plans, alias, mode):
    layer = nn.SimpleConv()
    skatter.pyg.enable()
    with mode():
        x, edge_index = torch.randn(NODES, WIDTH), graph()
        for step in range(6):
            alias(edge_index)[step % 2, EDGES - 1 - step] = (
                int(edge_index[step % 2, EDGES - 1 - step]) + 1
            ) % NODES
            expected = torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
            torch.testing.assert_close(layer(x, edge_index), expected)
    assert skatter.pyg.report() == {("SimpleConv", "fused"): 6}
    assert sum(plan() is not None for plan in plans) == 2
    skatter.pyg.disable()
    assert not any(plan() for plan in plans)
