"""Float32 bags from narrower tables, which are the same call on the table as float32."""

import pytest
import torch
from calls import assert_same, with_grad

import skatter.torch as sk

BAGS = {"rows": torch.tensor([2, 0, 0, 3, 1]), "offsets": torch.tensor([0, 3, 3, 5])}


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


CODES = (draw(4, 6) * 40).to(torch.int8)
FLOATS = [draw(5, seed=1), draw(4, seed=2), draw(4, seed=3)]


def fused(weights, scale, bias, codes=CODES):
    options = {"weights": weights, "scale": scale, "bias": bias, "empty_value": 0.5}
    return sk.segment_reduce(codes, reduce="mean", dtype=torch.float32, **options, **BAGS)


def spelled_out(weights, scale, bias, codes=CODES):
    table = codes * scale[:, None] + bias[:, None]
    return sk.segment_reduce(table, reduce="mean", weights=weights, empty_value=0.5, **BAGS)


def test_pytorchs_packed_table():
    packed = torch.ops.quantized.embedding_bag_byte_prepack(draw(4, 8))
    scale, bias = packed[:, -8:].view(torch.float32).unbind(1)
    bags = sk.segment_reduce(packed[:, :-8], dtype=torch.float32, scale=scale, bias=bias, **BAGS)
    expected = torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
        packed, BAGS["rows"], BAGS["offsets"], include_last_offset=True
    )
    torch.testing.assert_close(bags, expected)


def test_derivatives():
    def derivatives(function):
        leaves = with_grad(FLOATS)
        first = torch.autograd.grad(function(*leaves).square().sum(), leaves, create_graph=True)
        second = torch.autograd.grad(sum(x.sum() for x in first), leaves)
        return first, second, torch.func.jvp(function, tuple(FLOATS), tuple(FLOATS))

    assert_same(fused(*FLOATS), spelled_out(*FLOATS))
    torch.testing.assert_close(derivatives(fused), derivatives(spelled_out))


@pytest.mark.parametrize("batched", range(4))
def test_vmap(batched):
    arguments = [*FLOATS, CODES]
    arguments[batched] = torch.stack([arguments[batched], arguments[batched].flip(0)])
    in_dims = tuple(0 if i == batched else None for i in range(4))
    assert_same(*(torch.vmap(f, in_dims)(*arguments) for f in (fused, spelled_out)))


def test_compiled_and_traced():
    compiled = torch.compile(fused, backend="aot_eager", fullgraph=True)
    leaves = with_grad(FLOATS)
    results = [f(*leaves) for f in (compiled, fused)]
    assert_same(*results)
    assert_same(*(torch.autograd.grad(x.sum(), leaves) for x in results))
    torch.testing.assert_close(torch.jit.trace(fused, tuple(FLOATS))(*FLOATS), results[1].detach())


@pytest.mark.parametrize("sparse_grad", [False, True])
def test_a_16_bit_table_gets_its_gradient_rounded_once(sparse_grad):
    table, weights = with_grad([draw(4, 6).bfloat16(), FLOATS[0]])
    options = BAGS | {"weights": weights}
    bags = sk.segment_reduce(table, dtype=torch.float32, sparse_grad=sparse_grad, **options)
    expected = sk.segment_reduce(table.float(), **options)
    assert_same(bags, expected)
    by_table, by_weights = torch.autograd.grad(bags, [table, weights], draw(3, 6))
    assert by_table.is_sparse == sparse_grad
    assert_same(
        (by_table.to_dense(), by_weights),
        torch.autograd.grad(expected, [table, weights], draw(3, 6)),
    )


def test_a_sparse_gradient_keeps_the_correction():
    (table,) = with_grad([draw(4, 6)])
    sparse, dense = (
        torch.autograd.grad(
            sk.segment_reduce(table, reduce="std", correction=1, sparse_grad=flag, **BAGS).sum(),
            table,
        )[0]
        for flag in (True, False)
    )
    assert_same(sparse.to_dense(), dense)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (TypeError, "dtype is torch.float64", {"dtype": torch.float64}),
        (TypeError, "scale and bias need", {"scale": FLOATS[1]}),
        (ValueError, "scale has shape", {"dtype": torch.float32, "scale": FLOATS[0]}),
    ],
)
def test_errors(error, message, options):
    with pytest.raises(error, match=message):
        sk.segment_reduce(CODES, **options, **BAGS)
