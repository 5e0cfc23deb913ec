"""Races jit(grad(...)) of message passing on skatter.jax against the same in plain JAX."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import skatter.jax as sj
from benchmarks import harness, report
from benchmarks.harness import Contender

WIDTH = 64
EDGES_PER_NODE = 10

# (features, targets, sources) to the new features.
Layer = Callable[[jax.Array, jax.Array, jax.Array], jax.Array]


def by_messages(reduction: Callable[..., jax.Array]) -> Layer:
    return lambda x, targets, sources: reduction(x[sources], targets, len(x))


def fused(reduce: str) -> Layer:
    return lambda x, targets, sources: sj.segment_reduce(
        x, targets, rows=sources, reduce=reduce, num_segments=len(x)
    )


# Each has skatter's spelling, and then plain JAX's.
LAYERS = {
    "Sum through `rows`": (fused("sum"), by_messages(jax.ops.segment_sum)),
    "Max through `rows`": (fused("max"), by_messages(jax.ops.segment_max)),
    "Sum, by a change of import": (by_messages(sj.segment_sum), by_messages(jax.ops.segment_sum)),
}


def step(layer: Layer, *inputs: jax.Array) -> harness.Call:
    def loss(*arguments: jax.Array) -> jax.Array:
        result = layer(*arguments)
        return jnp.square(jnp.where(result == -jnp.inf, 0, result)).sum()

    gradient = jax.jit(jax.grad(loss))
    return lambda: gradient(*inputs).block_until_ready()


def row(name: str, edges: int, rounds: int) -> list[str]:
    random, nodes = np.random.default_rng(0), edges // EDGES_PER_NODE
    features = random.standard_normal((nodes, WIDTH), np.float32)
    inputs: Any = jax.device_put(
        [features, *random.integers(nodes, size=(2, edges), dtype=np.int32)]
    )
    ours, theirs = (step(layer, *inputs) for layer in LAYERS[name])
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-3, atol=1e-3)
    contender = partial(Contender, spelling=name)
    outcome = harness.race(
        contender("skatter", call=ours), [contender("JAX", call=theirs)], lambda: 0, rounds
    )
    times = (report.milliseconds(x.seconds) for x in (outcome.fastest_peer, outcome.ours))
    return [name, f"{edges:,}", *times, f"{outcome.ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:jax --", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="default: %(default)s")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = [row(name, edges, rounds) for name in LAYERS for edges in (2000, 1_000_000)]
    print(report.table([["Aggregation", "Edges", "JAX ms", "skatter ms", "Ratio"], *rows]))


if __name__ == "__main__":
    main()
