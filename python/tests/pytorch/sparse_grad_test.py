import random

import pytest
import torch

import skatter.torch as sk

ROWS = 40


def gradients(call, *inputs):
    """Returns the result and the gradients, without and then with sparse_grad."""
    for sparse_grad in (False, True):
        result = call(sparse_grad)
        upstream = torch.randn(result.shape, generator=torch.manual_seed(0), dtype=result.dtype)
        yield result, *torch.autograd.grad(result, inputs, upstream)


def assert_sparse_twin(sparse, dense, touched):
    assert sparse.is_sparse
    assert sparse.is_coalesced()
    assert sparse.indices().tolist() == [sorted(set(touched))]
    torch.testing.assert_close(sparse.to_dense(), dense, rtol=0, atol=0)


def draw_index(draw, count, extent, options):
    """Returns an index that needs the options, and the position of each entry or None."""
    margin = 0 if options["out_of_range"] == "error" else 3
    low = -extent if options["wrap_negative"] else 0
    values = [draw.randrange(low - margin, extent + margin) for _ in range(count)]
    positions = [x + extent if x < 0 and options["wrap_negative"] else x for x in values]
    if options["out_of_range"] == "clamp":
        positions = [min(max(x, 0), extent - 1) for x in positions]
    index = torch.tensor(values, dtype=draw.choice([torch.int32, torch.int64]))
    if draw.random() < 0.3:
        index = sk.Plan(index, extent, **options)
    return index, [x if 0 <= x < extent else None for x in positions]


def draw_options(draw):
    return {
        "wrap_negative": draw.random() < 0.5,
        "out_of_range": draw.choice(["error", "drop", "clamp"]),
    }


@pytest.mark.parametrize("seed", range(30))
def test_gather_has_the_dense_gradient_in_the_rows_that_it_read(seed):
    draw = random.Random(seed)
    options = draw_options(draw)
    dtype = draw.choice([torch.float32, torch.bfloat16, torch.complex64])
    table = torch.randn(ROWS, *draw.choice([[], [3], [2, 2]]), dtype=dtype, requires_grad=True)
    index, rows = draw_index(draw, draw.choice([0, 6, 30]), ROWS, options)
    if isinstance(index, torch.Tensor) and seed % 2:
        index = index.unflatten(0, (2, len(index) // 2))
    (result, dense), (same, sparse) = gradients(
        lambda sparse_grad: sk.gather(table, index, sparse_grad=sparse_grad, **options), table
    )
    assert torch.equal(result, same)
    assert_sparse_twin(sparse, dense, [row for row in rows if row is not None])


@pytest.mark.parametrize("seed", range(60))
def test_a_reduction_has_the_dense_gradient_in_the_rows_that_it_read(seed):
    draw = random.Random(seed)
    options = draw_options(draw)
    count = draw.choice([0, 6, 30])
    table = torch.randn(ROWS, 3, requires_grad=True)
    weights = torch.randn(count, requires_grad=True)
    index, rows = draw_index(draw, count, ROWS, options)
    if seed % 2:
        ids, segments = draw_index(draw, count, 5, options)
        grouping = {"ids": ids, "num_segments": 5}
    else:
        offsets = sorted(draw.randint(0, count) for _ in range(6))
        segments = [0 if offsets[0] <= k < offsets[-1] else None for k in range(count)]
        grouping = {"offsets": torch.tensor(offsets)}
    options |= grouping | {"reduce": draw.choice(["sum", "mean", "max", "prod", "logsumexp"])}
    inputs = [table, weights][: draw.randint(1, 2)]
    options |= dict(zip(["data", "weights"], inputs, strict=False))
    (result, dense, *of_weights), (same, sparse, *same_of_weights) = gradients(
        lambda sparse_grad: sk.segment_reduce(rows=index, sparse_grad=sparse_grad, **options),
        *inputs,
    )
    torch.testing.assert_close([result, *of_weights], [same, *same_of_weights], rtol=0, atol=0)
    pairs = zip(rows, segments, strict=True)
    assert_sparse_twin(sparse, dense, [pair[0] for pair in pairs if None not in pair])


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_the_cost_has_no_term_in_the_table(reduce):
    # A byte for each row would be a terabyte.
    table = torch.ones(1, 2).expand(10**12, 2).requires_grad_()
    rows, weights = torch.tensor([10**11, 7, 10**11]), torch.ones(3, requires_grad=True)
    pooled = sk.segment_reduce(
        table, offsets=[0, 1, 3], rows=rows, weights=weights, reduce=reduce, sparse_grad=True
    )
    for result in (pooled, sk.gather(table, rows, sparse_grad=True)):
        grad, _ = torch.autograd.grad(result.sum(), [table, weights], allow_unused=True)
        assert grad.indices().tolist() == [[7, 10**11]]


@pytest.mark.parametrize(
    "optimizer", [torch.optim.SGD, torch.optim.Adagrad, torch.optim.SparseAdam]
)
@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_an_optimizer_steps_as_it_does_for_an_embedding_bag(optimizer):
    rows, offsets = torch.tensor([3, 1, 3, 9, 1]), torch.tensor([0, 2, 5])
    bag = torch.nn.EmbeddingBag(ROWS, 4, mode="sum", sparse=True, include_last_offset=True)
    table = bag.weight.detach().clone().requires_grad_()
    steps = optimizer([bag.weight, table], lr=0.1)
    for _ in range(3):
        steps.zero_grad()
        ours = sk.segment_reduce(table, offsets=offsets, rows=rows, sparse_grad=True)
        (ours.square().sum() + bag(rows, offsets).square().sum()).backward()
        steps.step()
    torch.testing.assert_close(table, bag.weight)


def test_a_compiled_function_keeps_the_gradient_sparse():
    table = torch.ones(ROWS, 2, requires_grad=True)
    look_up = torch.compile(
        lambda index: 2 * sk.gather(table, index + 1, sparse_grad=True), backend="aot_eager"
    )
    (grad,) = torch.autograd.grad(look_up(torch.tensor([4, 0, 4])).sum(), table)
    assert grad.indices().tolist() == [[1, 5]]
    assert grad.values().tolist() == [[2, 2], [4, 4]]


def test_what_has_no_sparse_gradient_is_refused():
    table, index = torch.ones(3, 3, requires_grad=True), torch.tensor([0, 1, 1])
    with pytest.raises(ValueError, match="along axis 0, not 1"):
        sk.gather(table, index, axis=1, sparse_grad=True)
    with pytest.raises(ValueError, match="needs rows"):
        sk.segment_reduce(table, index, sparse_grad=True)
    with pytest.raises(TypeError, match="sparse_grad must be True or False"):
        sk.gather(table, index, sparse_grad="no")
    with pytest.raises(NotImplementedError, match="reverse-mode"):
        torch.func.grad(lambda x: sk.gather(x, index, sparse_grad=True).sum())(table)
