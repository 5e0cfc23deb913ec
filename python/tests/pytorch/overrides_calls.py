"""Random calls of the operators that `skatter.torch.enable` overrides, and what they do."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
REALS = [*FLOATS, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
NUMBERS = [*REALS, torch.bool, torch.complex64, torch.complex128]
DTYPES = {"sum": NUMBERS, "prod": REALS, "amin": REALS, "amax": REALS, "mean": FLOATS}
FORMS = ["plain", "in place", "out", "empty out"]


class Draw(random.Random):
    """Draws tensors on a device. The same seed gives the same values and strides on any device."""

    def __init__(self, seed: int, device: str = "cpu") -> None:
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.device = device

    def shape(self) -> list[int]:
        return [self.choice([1, 2, 3, 5, 17]), *self.choices([1, 2, 3], k=self.randrange(3))][
            :: self.choice([1, -1])
        ]

    def integers(self, shape: list[int], low: int, high: int, dtype: torch.dtype) -> Tensor:
        """Integers in [low, high) that lie in row-major order, in another, or with gaps."""
        order = self.sample(range(len(shape)), len(shape))
        order, step = self.choice([(sorted(order), 1), (order, 1), (order, 2)])
        stored = [*(shape[axis] for axis in order), step]
        values = torch.randint(low, high, stored, generator=self.generator).to(self.device, dtype)
        return values[..., 0].permute([order.index(axis) for axis in range(len(shape))])

    def values(self, shape: list[int], dtype: torch.dtype) -> Tensor:
        """Few distinct values, which tie often, and whose sums are exact even in 16 bits."""
        values = self.integers(shape, -2, 3, dtype)
        return values.mul_(1 + 2j) if dtype.is_complex else values

    def index(self, shape: list[int], extent: int, negative: bool = False) -> Tensor:
        dtype = self.choice([torch.int64, torch.int32])
        return self.integers(shape, -extent if negative else 0, extent, dtype)

    def dim(self, shape: list[int]) -> int:
        return self.randrange(-len(shape), len(shape))


@dataclass
class Call:
    """`function(*args, **options)`, which reaches ATen's `operator` in one pass or the other."""

    operator: str
    function: Callable[..., Tensor]
    args: list[Any]
    options: dict[str, Any] = field(default_factory=dict)
    differentiable: bool = True

    def observe(self) -> dict[str, Any]:
        """All that a program can tell about the call and its backward pass."""
        args, leaves = list(self.args), []
        for i, x in enumerate(args):
            if self.differentiable and isinstance(x, Tensor) and x.is_floating_point():
                leaves.append(x.detach().requires_grad_())
                args[i] = leaves[-1].clone() if i == 0 and self.in_place else leaves[-1]
        result = self.function(*args, **self.options)
        given = [x for x in (*args, self.options.get("out")) if isinstance(x, Tensor)]
        seen = {
            "result": result.detach(),
            "strides": result.stride(),
            "is": [result is x for x in given],
            "versions": [x._version for x in (result, *given)],
            "inputs": [x.detach() for x in given],
        }
        if result.requires_grad:
            grad = (torch.arange(result.numel()) % 5).to(result).view(result.shape)
            seen["gradients"] = torch.autograd.grad(result, leaves, grad)
            seen["strides of gradients"] = [x.stride() for x in seen["gradients"]]
        return seen

    @property
    def in_place(self) -> bool:
        return self.function.__name__.endswith("_")


def in_some_form(
    draw: Draw, operator: str, args: list[Any], shape: list[int] | None = None, **options: Any
) -> Call:
    """The plain, in-place or `out` form of an operator. Only a gather gives its result's shape."""
    name, _, overload = operator.partition(".")
    form = draw.choice(FORMS if shape is None else ["plain", "out", "empty out"])
    if form == "plain":
        return Call(operator, getattr(torch, name), args, options)
    if form == "in place":
        in_place = f"{name}_.{overload}".rstrip(".")
        return Call(in_place, getattr(Tensor, f"{name}_"), args, options)
    out = draw.values((shape or list(args[0].shape)) if form == "out" else [0], args[0].dtype)
    out_operator = f"{operator}_out" if overload else f"{name}.out"
    return Call(out_operator, getattr(torch, name), args, {**options, "out": out}, False)


def slices(draw: Draw, dtypes: list[torch.dtype]) -> list[Any]:
    """The target, dim, index and source of index_add and its relatives."""
    shape, dtype, entries = draw.shape(), draw.choice(dtypes), draw.randint(1, 6)
    dim, source = draw.dim(shape), list(shape)
    source[dim] = entries
    index = draw.index([entries], shape[dim])
    return [draw.values(shape, dtype), dim, index, draw.values(source, dtype)]


def elements(draw: Draw, dtypes: list[torch.dtype]) -> list[Any]:
    """The target, dim, index and src of a scatter. Half of the indices are expanded vectors."""
    shape, dtype = draw.shape(), draw.choice(dtypes)
    dim = draw.dim(shape)
    extents = list(shape) if draw.random() < 0.7 else [draw.randint(1, n) for n in shape]
    extents[dim] = draw.randint(1, 6)
    vector = [1] * len(shape)
    vector[dim] = extents[dim]
    index = draw.index(draw.choice([extents, vector]), shape[dim]).long().expand(extents)
    # PyTorch has no gradient for a src that is larger than the index.
    spare = 0 if dtype.is_floating_point else draw.randrange(2)
    return [draw.values(shape, dtype), dim, index, draw.values([n + spare for n in extents], dtype)]


def index_add(draw: Draw) -> Call:
    args = slices(draw, NUMBERS)
    scaled = args[0].is_floating_point() or args[0].is_complex()
    return in_some_form(draw, "index_add", args, alpha=draw.choice([1, -1, 0.5]) if scaled else 1)


def index_reduce(draw: Draw) -> Call:
    reduce = draw.choice(["prod", "mean", "amin", "amax"])
    # PyTorch's kernel fails an internal assertion on some products of 16-bit floats.
    dtypes = [x for x in DTYPES[reduce] if reduce != "prod" or x not in FLOATS[2:]]
    target, dim, index, source = slices(draw, dtypes)
    # PyTorch's backward pass needs an int64 index.
    args = [target, dim, index.long() if target.is_floating_point() else index, source, reduce]
    return in_some_form(draw, "index_reduce", args, include_self=draw.random() < 0.5)


def index_copy(draw: Draw) -> Call:
    target, dim, index, source = slices(draw, NUMBERS)
    return in_some_form(draw, "index_copy", [target, dim, index.long(), source])


def index_select(draw: Draw) -> Call:
    *args, result = slices(draw, NUMBERS)
    return in_some_form(draw, "index_select", args, list(result.shape))


def scatter(draw: Draw) -> Call:
    reduce = draw.choice([None, "add", "multiply"])
    args = elements(draw, REALS if reduce == "multiply" else NUMBERS)
    overload = "reduce" if reduce else "src"
    if draw.random() < 0.5:
        args[3] = draw.choice([2, 0, True, 1.5])
        overload = "value_reduce" if reduce else "value"
    call = in_some_form(draw, f"scatter.{overload}", args)
    if reduce:
        call.options["reduce"], call.differentiable = reduce, False
    return call


def scatter_add(draw: Draw) -> Call:
    return in_some_form(draw, "scatter_add", elements(draw, NUMBERS))


def scatter_reduce(draw: Draw) -> Call:
    reduce = draw.choice(list(DTYPES))
    args = [*elements(draw, DTYPES[reduce]), reduce]
    return in_some_form(draw, "scatter_reduce.two", args, include_self=draw.random() < 0.5)


def gather(draw: Draw) -> Call:
    data, dim, index, _ = elements(draw, NUMBERS)
    if data.ndim > 1 and dim % data.ndim == data.ndim - 1:  # Which is left to PyTorch.
        data, dim, index = data.mT, -2, index.mT
    return in_some_form(draw, "gather", [data, dim, index], list(index.shape))


def subscript(draw: Draw, shape: list[int], broadcast: bool = True) -> tuple[Any, ...]:
    """Slices and one or more indices, whether adjacent or not."""
    dims = draw.sample(range(len(shape)), draw.randint(1, len(shape)))
    entries = draw.choice([[4], [2, 3]])
    return tuple(
        draw.index(
            [draw.choice([n, n, 1]) if broadcast else n for n in entries], extent, negative=True
        )
        if dim in dims
        else slice(None)
        for dim, extent in enumerate(shape)
    )


def index_put(draw: Draw) -> Call:
    target = draw.values(shape := draw.shape(), draw.choice(NUMBERS))
    accumulate = draw.random() < 0.7
    where = subscript(draw, shape, broadcast=accumulate)
    selected = list(target[where].shape)
    extents = [draw.choice([n, n, 1]) for n in selected[draw.randint(0, len(selected)) :]]
    indices = [x if isinstance(x, Tensor) else None for x in where]
    # PyTorch does not say which of several assignments to one element wins.
    values = draw.values(extents if accumulate else [], target.dtype)
    function = draw.choice([torch.ops.aten.index_put, torch.ops.aten.index_put_])
    return Call("_index_put_impl_", function, [target, indices, values, accumulate])


def indexing(draw: Draw) -> Call:
    data = draw.values(shape := draw.shape(), draw.choice(FLOATS))
    return Call("_index_put_impl_", Tensor.__getitem__, [data, subscript(draw, shape)])


def segment_reduce(draw: Draw) -> Call:
    shape = [draw.randint(1, 8), *draw.shape()[1:]]
    reduce = draw.choice(["sum", "prod", "mean", "min", "max"])
    offsets = draw.index([draw.randint(2, 6)], shape[0] + 1).sort().values
    options = {"offsets": offsets}
    if draw.random() < 0.5:
        offsets[0], offsets[-1] = 0, shape[0]
        options = {"lengths": offsets.diff(), "unsafe": draw.random() < 0.5}
    options["initial"] = draw.choice([None, 0] if reduce == "mean" else [None, 0, -1, 1.5])
    data = draw.values(shape, draw.choice(FLOATS))
    return Call("segment_reduce", torch.segment_reduce, [data, reduce], options)


def embedding(draw: Draw) -> Call:
    table = draw.values([5, draw.choice([1, 3, 17])], draw.choice(FLOATS))
    options = {
        "padding_idx": draw.choice([None, 0, 3, -1]),
        "scale_grad_by_freq": draw.random() < 0.5,
    }
    indices = draw.index(draw.choice([[], [7], [3, 4]]), 5)
    return Call("embedding_dense_backward", functional.embedding, [indices, table], options)


def embedding_bag(draw: Draw) -> Call:
    table = draw.values([5, draw.choice([1, 3, 17])], draw.choice(FLOATS))
    mode, last = draw.choice(["sum", "mean", "max"]), draw.random() < 0.5
    indices = draw.index([9], 5)
    offsets = draw.index([5], 10).sort().values.to(indices.dtype)
    offsets[0], offsets[-1] = 0, 9 if last else offsets[-1]
    weights = draw.values([9], table.dtype) if mode == "sum" and draw.random() < 0.5 else None
    args = [indices, table, offsets, None, 2, False, mode, False, weights, last]
    options = {"padding_idx": draw.choice([None, 0, 3])}
    return Call("_embedding_bag_dense_backward", functional.embedding_bag, args, options)


SCATTERS = [index_add, index_reduce, index_copy, scatter, scatter_add, scatter_reduce, index_put]
GATHERS = [index_select, gather]
REDUCTIONS = [indexing, segment_reduce, embedding, embedding_bag]


def assert_alike(actual: dict[str, Any], expected: dict[str, Any], label: object) -> None:
    """Two observations agree, but for the rounding of floats."""
    assert actual.keys() == expected.keys(), label
    for key in expected:
        if key not in ("result", "inputs", "gradients"):
            assert actual[key] == expected[key], (key, label)
            continue
        # PyTorch rounds each term of a mean's gradient, in 16 bits too.
        dtype = expected["result"].dtype
        tolerance = 8 * torch.finfo(dtype).eps if dtype.is_floating_point else 0
        torch.testing.assert_close(
            actual[key],
            expected[key],
            rtol=tolerance,
            atol=tolerance,
            equal_nan=True,
            check_device=False,
            msg=lambda text, key=key: f"{key} of {label}: {text}",
        )
