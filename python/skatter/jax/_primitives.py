"""The three primitives, whose parameter `op` says which operation they serve.

    skatter            y = f(x), by a kernel
    skatter_tangent    J(x) t, by the operation's rule
    skatter_gradient   J(x)' g, by a backward kernel

The last two are each other's transpose, so jax.grad ends in the backward kernel and has its bits. A
linear operation is its own tangent.

Throughout this package, `x` maps the names of a call's operands to arrays, and `t` maps some of
them to tangents. A primitive takes the arrays in order, and their names as the parameter `names`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from skatter.jax import _xla
from skatter.jax._operation import Batch, Operation, jvp_of, like
from skatter.jax._xla import Arrays

Names = tuple[str, ...]

forward_p = Primitive("skatter")
tangent_p = Primitive("skatter_tangent")
gradient_p = Primitive("skatter_gradient")


def _whole(x: Array) -> Array:
    """A kernel needs all of an operand, so one that is split over devices is gathered."""
    sharding = jax.typeof(x).sharding
    return jax.sharding.reshard(x, sharding.update(spec=jax.P())) if any(sharding.spec) else x


def _varying_along(axes: frozenset[Any], x: Array) -> Array:
    missing = axes - jax.typeof(x).manual_axis_type.varying
    return jax.lax.pcast(x, tuple(missing), to="varying") if missing else x


def _bind(primitive: Primitive, op: Operation, x: Arrays, **parameters: Any) -> list[Array]:
    # Under shard_map, all operands of a primitive must vary along the same axes of the mesh.
    axes = frozenset().union(*(jax.typeof(a).manual_axis_type.varying for a in x.values()))
    operands = [_varying_along(axes, _whole(a)) for a in x.values()]
    return list(primitive.bind(*operands, op=op, names=tuple(x), **parameters))


def forward(op: Operation, x: Arrays) -> list[Array]:
    return _bind(forward_p, op, x)


def first(op: Operation, **x: Any) -> Array:
    """Returns the first result."""
    return forward(op, x)[0]


def gradients(op: Operation, x: Arrays, grad: Array, needs: Sequence[str]) -> dict[str, Array]:
    """Returns the gradient of each variable in `needs`, given that of the first result."""
    needs = tuple(needs)
    if op.is_bilinear() and len(needs) > 1:
        return {k: gradients(op, x, grad, [k])[k] for k in needs}
    if op.has_backward_kernel() and not jnp.iscomplexobj(grad):
        return _named(needs, _bind(gradient_p, op, {**x, "grad": grad}, needs=needs))
    if op.has_backward_kernel() and op.is_linear():
        # The backward kernels are real, and a linear call treats the two parts alike.
        real = {k: a.real if k in op.variables else a for k, a in x.items()}
        parts = [gradients(op, real, part, needs) for part in (grad.real, grad.imag)]
        return {k: jax.lax.complex(parts[0][k], parts[1][k]) for k in needs}
    return _transposed_tangent(op, x, grad, needs)


def tangent(op: Operation, x: Arrays, t: Arrays) -> Array:
    """Returns the first result's tangent, given those of some variables."""
    if op.is_linear():
        zeros = {k: jnp.zeros_like(x[k]) for k in op.variables if k in x and k not in t}
        return first(op.for_tangents(), **{**x, **zeros, **t})
    if op.is_bilinear():
        return reduce(jnp.add, [first(op.for_tangents(), **{**x, k: t[k]}) for k in t])
    if not op.has_backward_kernel() or jnp.iscomplexobj(x[op.variables[0]]):
        return op.tangent(x, t)
    return _bind(tangent_p, op, {**x, **{f"d_{k}": a for k, a in t.items()}})[0]


def _transposed_tangent(op: Operation, x: Arrays, grad: Array, needs: Names) -> dict[str, Array]:
    transposed = jax.linear_transpose(partial(op.tangent, x), {k: x[k] for k in needs})
    return dict(transposed(grad)[0])


# ---- Shapes and lowering -------------------------------------------------------------------------


def _named(names: Names, values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _type_of(result: Any, operand: Any) -> Any:
    """A result varies along a mesh as the operands do, and outside shard_map it is replicated."""
    return operand.update(
        shape=result.shape,
        dtype=jax.dtypes.canonicalize_dtype(result.dtype),
        weak_type=False,
        sharding=operand.sharding.update(spec=jax.P()),
    )


def _forward_types(*operands: Any, op: Operation, names: Names) -> list[Any]:
    x = _named(names, operands)
    _xla.measure(op.function, x, op.options())
    return [_type_of(result, operands[0]) for result in op.results(x).values()]


def _tangent_types(*operands: Any, op: Operation, names: Names) -> list[Any]:
    return [_type_of(op.results(_named(names, operands))["out"], operands[0])]


def _gradient_types(*operands: Any, op: Operation, names: Names, needs: Names) -> list[Any]:
    x = _named(names, operands)
    _xla.measure(op.function, x | {f"grad_{k}": x[k] for k in needs}, op.options())
    return [_type_of(x[k], x[k]) for k in needs]


def _run_forward(platform: str, *operands: Array, op: Operation, names: Names) -> list[Array]:
    x = _named(names, operands)
    return _xla.custom_call(platform, op.function, x, op.results(x), op.options(), (), op.in_place)


def _run_tangent(*operands: Array, op: Operation, names: Names) -> list[Array]:
    return [_by_rule(op, _named(names, operands))]


def _by_rule(op: Operation, operands: Arrays) -> Array:
    """Computes skatter_tangent, whose operands have the tangent of "data" under "d_data"."""
    x = {k: a for k, a in operands.items() if not k.startswith("d_")}
    t = {k: jnp.asarray(operands[f"d_{k}"]) for k in op.variables if f"d_{k}" in operands}
    return op.tangent(x, t)


def _run_gradient(
    platform: str, *operands: Array, op: Operation, names: Names, needs: Names
) -> list[Array]:
    x = _named(names, operands)
    results = {f"grad_{k}": like(x[k]) for k in needs}
    return _xla.custom_call(platform, op.function, x, results, op.options(), op.unread(needs))


# ---- Derivatives ---------------------------------------------------------------------------------


def _given(names: Names, values: Sequence[Any]) -> dict[str, Array]:
    """Leaves out the tangents that are known to be zero, as those of integers are."""
    given = {k: a for k, a in _named(names, values).items() if not isinstance(a, ad.Zero)}
    return {k: a for k, a in given.items() if a.dtype != jax.dtypes.float0}


def _zero(result: Array) -> ad.Zero:
    return ad.Zero(jax.typeof(result).to_tangent_aval())


def _forward_jvp(primals: Any, tangents: Any, *, op: Operation, names: Names) -> Any:
    x, t = _named(names, primals), _given(names, tangents)
    results = forward(op, x)
    if op.differentiates_by_result:
        x[op.variables[0]] = results[0]
    is_constant = not t or not jnp.issubdtype(results[0].dtype, jnp.inexact)
    return results, [
        _zero(results[0]) if is_constant else tangent(op, x, t),
        *map(_zero, results[1:]),
    ]


def _tangent_jvp(primals: Any, tangents: Any, *, op: Operation, names: Names) -> Any:
    change = jvp_of(partial(_by_rule, op), _named(names, primals), _given(names, tangents))
    return tangent_p.bind(*primals, op=op, names=names), [change]


def _gradient_jvp(primals: Any, tangents: Any, *, op: Operation, names: Names, needs: Names) -> Any:
    results = gradient_p.bind(*primals, op=op, names=names, needs=needs)
    x, t = _named(names, primals), _given(names, tangents)
    grad = x.pop("grad")
    changes = [gradients(op, x, t.pop("grad"), needs)] if "grad" in t else []
    t = {k: a for k, a in t.items() if k not in op.unread(needs)}
    if t and op.is_bilinear():
        changes.append(gradients(op, x | t, grad, needs))
    elif t:
        changes.append(jvp_of(lambda at: _transposed_tangent(op, at, grad, needs), x, t))
    return results, [
        reduce(jnp.add, [change[k] for change in changes]) if changes else _zero(result)
        for k, result in zip(needs, results, strict=True)
    ]


def _split_unknown(names: Names, operands: Sequence[Any]) -> tuple[dict[str, Array], Names]:
    """Returns the operands, with zeros for those being solved for, and the names of the latter."""
    unknown = tuple(k for k, a in zip(names, operands, strict=True) if ad.is_undefined_primal(a))
    zeros = [ad.zeros_like_aval(a.aval) if ad.is_undefined_primal(a) else a for a in operands]
    return _named(names, zeros), unknown


def _in_order(names: Names, cotangents: Mapping[str, Array]) -> list[Array | None]:
    return [cotangents.get(k) for k in names]


def _forward_transpose(cotangents: Any, *operands: Any, op: Operation, names: Names) -> Any:
    x, unknown = _split_unknown(names, operands)
    if not (op.is_linear() or (op.is_bilinear() and len(unknown) == 1)):
        raise TypeError(f"this {op.function} is not linear in {' and '.join(unknown)}")
    return _in_order(names, gradients(op, x, ad.instantiate_zeros(cotangents[0]), unknown))


def _tangent_transpose(cotangents: Any, *operands: Any, op: Operation, names: Names) -> Any:
    x, unknown = _split_unknown(names, operands)
    x = {k: a for k, a in x.items() if not k.startswith("d_")}
    found = gradients(
        op, x, ad.instantiate_zeros(cotangents[0]), [k.removeprefix("d_") for k in unknown]
    )
    return _in_order(names, {f"d_{k}": a for k, a in found.items()})


def _gradient_transpose(
    cotangents: Any, *operands: Any, op: Operation, names: Names, needs: Names
) -> Any:
    x, unknown = _split_unknown(names, operands)
    grad, given = x.pop("grad"), _named(needs, list(map(ad.instantiate_zeros, cotangents)))
    if unknown == ("grad",):
        return _in_order(names, {"grad": tangent(op, x, given)})
    # A bilinear call's gradient by one variable is linear in the other.
    return _in_order(names, gradients(op, x | given, grad, unknown))


# ---- vmap ----------------------------------------------------------------------------------------


def _vmap(
    primitive: Primitive,
    rule: Callable[..., list[Array]],
    batch_axis: Any,
    operands: Sequence[Array],
    axes: Sequence[int | None],
    *,
    names: Names,
    **parameters: Any,
) -> tuple[Sequence[Array], list[int | None]]:
    """Gives `rule` whole operands with the batch as their first axis, where its results have it."""
    batched = {k for k, axis in _named(names, axes).items() if axis is not None}
    if not batched:
        results = primitive.bind(*operands, names=names, **parameters)
        return results, [None] * len(results)
    x = {
        k: a if axis is None else jnp.moveaxis(_whole(a), axis, 0)
        for k, a, axis in zip(names, operands, axes, strict=True)
    }
    results = rule(Batch(batch_axis.size, x, batched), **parameters)
    if batch_axis.explicit_mesh_axis is not None:
        # JAX expects whatever has the batch to be split over the devices as the batch is.
        split = jax.typeof(x[min(batched)]).sharding.update(
            spec=jax.P(batch_axis.explicit_mesh_axis)
        )
        results = jax.sharding.reshard(results, split)
    return results, [0] * len(results)


def _loop(function: Callable[[Arrays], list[Array]], batch: Batch) -> list[Array]:
    own = {k: batch.operands[k] for k in batch.batched}
    return list(jax.lax.map(lambda example: function(batch.operands | example), own))


def _forward_vmap(batch: Batch, *, op: Operation) -> list[Array]:
    # Laying the examples out together could hide a wrong shape.
    _xla.measure(op.function, batch.example(), op.options())
    if (whole := op.batched(batch)) is None:
        return _loop(partial(forward, op), batch)
    results = [batch.places["out"].unpack(y, batch.size) for y in forward(whole, batch.operands)]
    if batch.entries > 0:
        results[1:] = [jnp.where(arg < 0, arg, arg % batch.entries) for arg in results[1:]]
    return results


def _tangent_vmap(batch: Batch, *, op: Operation) -> list[Array]:
    own = {k: batch.operands[k] for k in batch.batched}
    return [jax.vmap(lambda example: _by_rule(op, batch.operands | example))(own)]


def _gradient_vmap(given: Batch, *, op: Operation, needs: Names) -> list[Array]:
    # Each example has gradients of its own, even of what all of them share.
    x = given.operands | {k: given.each(k) for k in needs}
    del x["grad"]
    batch = Batch(given.size, x, {*given.batched, *needs} - {"grad"})
    if (whole := op.batched(batch)) is None:
        return _loop(partial(_bind, gradient_p, op, needs=needs), given)
    found = gradients(whole, batch.operands, batch.places["out"].pack(given.each("grad")), needs)
    return [batch.places[k].unpack(found[k], batch.size).reshape(x[k].shape) for k in needs]


def register() -> None:
    rules: list[tuple[Any, ...]] = [
        (forward_p, _forward_types, _forward_jvp, _forward_transpose, _forward_vmap),
        (tangent_p, _tangent_types, _tangent_jvp, _tangent_transpose, _tangent_vmap),
        (gradient_p, _gradient_types, _gradient_jvp, _gradient_transpose, _gradient_vmap),
    ]
    for primitive, types, jvp, transpose, vmap in rules:
        primitive.multiple_results = True
        primitive.def_abstract_eval(types)
        primitive.def_impl(partial(xla.apply_primitive, primitive))
        ad.primitive_jvps[primitive] = jvp
        ad.primitive_transposes[primitive] = transpose
        batching.fancy_primitive_batchers[primitive] = partial(_vmap, primitive, vmap)
    mlir.register_lowering(tangent_p, mlir.lower_fun(_run_tangent))
    for platform in ("cpu", "cuda"):
        run_forward = partial(_run_forward, platform)
        run_gradient = partial(_run_gradient, platform)
        mlir.register_lowering(forward_p, mlir.lower_fun(run_forward), platform)
        mlir.register_lowering(gradient_p, mlir.lower_fun(run_gradient), platform)
