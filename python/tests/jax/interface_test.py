"""Arguments, errors, donation and importing."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_calls import CALLS, IDS, assert_same

import skatter
import skatter.jax as sj

reduce = partial(sj.segment_reduce, ids=IDS, num_segments=4)
backward = partial(sj.segment_reduce_backward, ids=IDS, num_segments=4)


def wait_for(call):
    jax.block_until_ready(call())
    skatter.synchronize()  # A GPU reports its faults late.


def output_of(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_it_has_every_operation():
    settings = {"Plan", "get_num_threads", "isa", "kernels", "set_num_threads", "synchronize"}
    assert set(skatter.__all__) - settings <= set(sj.__all__)


def test_importing_skatter_does_not_import_jax():
    assert output_of("import skatter, sys; print('jax' in sys.modules)") == "False"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("jax.__version__ = '0.4.38'", "needs JAX 0.10 or later, and this is 0.4.38"),
        ("jax.ffi.include_dir = lambda: {folder!r}", "foreign function interface, but JAX"),
    ],
)
def test_a_jax_that_does_not_match(change, words, tmp_path):
    header = tmp_path / "xla/ffi/api/c_api.h"
    header.parent.mkdir(parents=True)
    header.write_text("#define XLA_FFI_API_MAJOR 1\n#define XLA_FFI_API_MINOR 9\n")
    attempt = "try: import skatter.jax\nexcept ImportError as error: print(error)"
    assert words in output_of(f"import jax; {change.format(folder=str(tmp_path))}\n{attempt}")


@pytest.mark.parametrize("call", {call.function: call for call in CALLS}.values(), ids=str)
def test_a_plain_call_sends_a_tracer_here(call):
    x = call.operands(np.float32)
    assert_same(jax.jit(partial(call.run, skatter))(x), call.run(skatter, x))


def test_a_plain_call_finds_tracers_in_lists():
    target = np.zeros(3, jnp.bfloat16)
    found = jax.jit(lambda i, x: skatter.scatter_nd(target, [[i], [0]], [x, 3]))(2, 1.5)
    assert_same(found, np.array([3, 0, 1.5], jnp.bfloat16))


def test_a_list_that_holds_itself_keeps_its_own_error():
    endless = []
    endless.append(endless)
    with pytest.raises((TypeError, ValueError)):
        skatter.gather(np.ones(2), endless)


def test_a_plain_call_under_grad_and_vmap():
    total = lambda x: skatter.gather(x, [1, 1]).sum()  # noqa: E731
    assert jax.vmap(jax.grad(total))(np.ones((2, 2))).tolist() == [[0, 2], [0, 2]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: skatter.segment_reduce(x, IDS), ValueError, "skatter.jax needs num_segments"),
        (lambda x: skatter.unique(x), ValueError, "needs padded=True"),
        (lambda x: skatter.gather(x, [0], out=np.ones(1)), ValueError, "out cannot be written"),
        (lambda x: sj.gather(x, skatter.Plan([0], 6)), TypeError, "index is a Plan"),
        (lambda x: sj.gather(x, x), TypeError, "index is float64"),
        (lambda x: sj.gather(x, [True]), TypeError, "index is bool"),
        (lambda x: sj.gather(x, [0], axis=2**32), ValueError, "axis"),
        (lambda x: sj.gather(x.astype(jnp.int4), [0]), TypeError, "whole bytes"),
        (lambda x: sj.gather(x, [0], out_of_range="fill"), ValueError, "error, drop, clamp"),
        (lambda x: sj.segment_reduce(x, [0], num_segments=1), ValueError, "ids has 1 entries"),
        (lambda x: sj.segment_reduce(x, IDS, num_segments=x.argmax()), TypeError, "static"),
        (lambda x: sj.segment_reduce(x, IDS, num_segments=-1), ValueError, "num_segments"),
        (lambda x: sj.segment_reduce(x, IDS, num_segments=4, reduce="div"), ValueError, "reduce"),
        (lambda x: sj.scatter(x, [0], x[:1].astype(np.float32)), TypeError, "updates"),
        (lambda x: sj.scatter(x.astype(int), [0], 0.5), (TypeError, ValueError), "0.5"),
        (lambda x: sj.scatter(x, [0], 1, reduce="var"), ValueError, "mean, assign, sub, div(?!,)"),
        (lambda x: sj.gather(x, [0], check="later"), TypeError, "True, False or 'deferred'"),
        (lambda x: sj.transpose(x, 0), TypeError, "perm must be a sequence"),
        (lambda x: sj.segment_max(x.astype(jnp.int4), IDS), TypeError, "data is int4"),
        (lambda x: sj.segment_sum(x.astype(jnp.float8_e5m2), IDS), TypeError, "float8_e5m2"),
        (lambda x: reduce(x, reduce="assign"), ValueError, "logsumexp, var, std(?!,)"),
        (lambda x: reduce(x, reduce="var", correction="1"), TypeError, "correction must be"),
        (lambda x: reduce(x, empty_value=[1, 2]), TypeError, "empty_value"),
        (lambda x: reduce(x, weights=[1j] * 6), (TypeError, ValueError), "^weights"),
        (lambda x: backward(x[:4] * 1j, x), TypeError, "grad is complex128, but must be float64"),
        (lambda x: backward(x[:4] * 1j, x * 1j, reduce="max"), TypeError, "no reduce=max"),
        (lambda x: backward(x, x, needs=(False, False)), ValueError, "grad has shape"),
        (lambda x: backward(x[:4], x, needs=True), ValueError, "a pair of bools"),
        (lambda x: backward([1] * 4, x.astype(np.int8), dtype="float32"), TypeError, "dtype diff"),
        (lambda x: sj.gather_backward(x, x, IDS, needs=(True, True)), TypeError, "'needs'"),
        (lambda x: sj.gather_nd_backward(x, x, 0), ValueError, "index has rank 0"),
    ],
)
def test_a_bad_call_fails_while_it_is_traced(call, error, words):
    with pytest.raises(error, match=words):
        jax.eval_shape(call, np.ones(6))


def test_a_symbolic_shape_is_refused_by_name():
    data = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    with pytest.raises(TypeError, match=r"data has the symbolic shape \(n,\)"):
        jax.eval_shape(sj.transpose, data)


def test_it_takes_the_arguments_that_a_plain_call_does():
    x, seven = np.float32([[1, 2], [3, 4]]), jnp.bfloat16(7)

    def calls(library, x):
        return [
            library.gather(x, [-1], wrap_negative=1, check=0),
            library.gather_dot(x, [[1, 2]], [1], [0]),
            library.segment_reduce(x, offsets=[0, 0], empty_value=seven),
            library.unique(x * 0, padded=True, fill_value=seven),
        ]

    assert_same(jax.jit(partial(calls, sj))(x), calls(skatter, x))


def test_a_bad_index_is_an_error_of_the_computation():
    gather = jax.jit(sj.gather)
    with pytest.raises((jax.errors.JaxRuntimeError, IndexError), match=r"index\[1\] is 3, outside"):
        wait_for(lambda: gather(np.ones(3), np.array([0, 3])))
    assert gather(np.ones(3), np.array([0, 2])).tolist() == [1, 1]


def test_with_32_bit_integers():
    with jax.enable_x64(False):
        _, arg = jax.jit(partial(sj.segment_reduce, offsets=[0, 2], reduce="max", return_arg=True))(
            np.arange(2.0)
        )
        assert_same(arg, np.int32([1]))
        # These would wrap around to 1, or to -1.
        for index in [np.array([2**32 + 1]), np.array([-(2**32) - 1]), jnp.uint32([2**32 - 1])]:
            assert sj.gather(np.ones(2), index, wrap_negative=True, out_of_range="drop") == 0


def test_groups_that_32_bits_cannot_tell_apart_are_refused():
    far = np.array([2**31, 2**31 + 1])
    with jax.enable_x64(False):
        with pytest.raises((jax.errors.JaxRuntimeError, IndexError), match=r"indices\[0, 0\]"):
            wait_for(lambda: sj.sparse_softmax(np.stack([far, [0, 0]], 1), np.ones(2)))
        with pytest.raises(ValueError, match="needs jax_enable_x64"):
            sj.segment_softmax(np.ones(2), far, num_segments=2**32)


def test_a_traced_number_takes_the_targets_dtype():
    target = np.zeros(2, jnp.bfloat16)
    assert_same(jax.jit(sj.scatter)(target, np.array([1]), 2.0), np.array([0, 2], jnp.bfloat16))


def test_a_donated_target_is_updated_in_place():
    add = partial(sj.scatter, index=[1, 1], updates=2, reduce="sum")
    target = jnp.arange(1_000_000.0)
    address, kept = target.unsafe_buffer_pointer(), jax.jit(add)(target)
    assert (target[1], kept[1]) == (1, 5)
    donating = jax.jit(add, donate_argnums=0).lower(target).compile()
    assert donating.memory_analysis().temp_size_in_bytes < target.nbytes / 10
    result = donating(target)
    assert (result.unsafe_buffer_pointer(), result[1]) == (address, 5)


def test_the_target_may_be_the_updates_too():
    reverse = jax.jit(lambda x: sj.scatter(x, [2, 1, 0], x), donate_argnums=0)
    assert reverse(jnp.arange(3.0)).tolist() == [2, 1, 0]


def test_without_jit():
    with jax.disable_jit():
        assert jax.grad(lambda x: sj.gather(x, [1]).sum())(np.ones(2)).tolist() == [0, 1]


def test_more_calls_at_once_than_xla_has_threads():
    random = np.random.default_rng(0)
    data, ids = random.random((50_000, 16), np.float32), random.integers(1000, size=50_000)
    several = jax.jit(lambda x, i: [sj.segment_sum(x * k, i, 1000) for k in (1, 2, 4, 8)])
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: jax.block_until_ready(several(data, ids)), range(32)):
            assert_same(found, [skatter.segment_reduce(data * k, ids) for k in (1, 2, 4, 8)])


def test_it_starts_no_thread_of_its_own():
    code = """
import numpy as np, skatter, skatter.jax as sj
from pathlib import Path
data, ids = np.ones((100_000, 16), np.float32), np.arange(100_000) % 1000
skatter.set_num_threads(2)
names = lambda: [x.read_text().strip() for x in Path("/proc/self/task").glob("*/comm")]
sj.segment_sum(data, ids).block_until_ready()
print("skatter" in names())
"""
    assert output_of(code) == "False"
