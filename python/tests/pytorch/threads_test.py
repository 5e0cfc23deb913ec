"""Calls on tensors use as many threads as PyTorch does, and where they can, the same ones."""

import os
import subprocess
import sys
import textwrap

import pytest
import torch

HAS_STABLE_POOL = torch.__version__ >= "2.10"
CPUS = sorted(os.sched_getaffinity(0))

# Each test has a process of its own, since a pool's threads stay once they have started.
PRELUDE = """
import os, sys
from pathlib import Path
import torch
import skatter, skatter.torch as sk

def names():
    return {int(x.name): (x / "comm").read_text() for x in Path("/proc/self/task").iterdir()}

def pool_size(count):
    # The calling thread is one of the count, and the pool has no more threads than CPUs.
    return min(count, len(os.sched_getaffinity(0))) - 1

def own_pool():
    return [thread for thread, name in names().items() if name == "skatter\\n"]

def others():
    return set(names()) - {os.getpid()}

# NumPy makes the inputs, so that no operator of PyTorch starts its threads.
import numpy as np
rng = np.random.default_rng(0)
arrays = rng.random((50_000, 32), np.float32) * 1e-39, rng.integers(1000, size=50_000)
data, ids = map(torch.from_numpy, arrays)

def work():
    return sk.segment_reduce(data, ids, num_segments=1000).numpy().tobytes()

def threads_started_by(function):
    before = others()
    function()
    return len(others() - before)
"""


def run(code, prelude=PRELUDE, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SKATTER_", "OMP_"))}
    source = prelude + textwrap.dedent(code)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
    subprocess.run(command, env=inherited | variables, check=True, timeout=300)


def test_the_count_is_pytorchs_until_the_user_sets_skatters():
    run(f"""
        torch.set_num_threads(1)
        assert sk.get_num_threads() == 1
        assert threads_started_by(work) == 0
        leaf = data.detach().requires_grad_()
        assert threads_started_by(lambda: sk.segment_reduce(leaf, ids).sum().backward()) == 0
        assert threads_started_by(lambda: sk.Plan(ids, 1000)) == 0
        assert threads_started_by(lambda: skatter.transpose(data)) == 0
        expected = work()

        # The subnormal data shows that PyTorch's threads lend no floating-point mode.
        torch.set_num_threads(3)
        torch.set_flush_denormal(True)
        assert sk.get_num_threads() == 3
        assert threads_started_by(work) == {2 if HAS_STABLE_POOL else "pool_size(3)"}
        assert threads_started_by(lambda: data + 1) == {0 if HAS_STABLE_POOL else 2}
        assert work() == expected and any(expected)

        torch.set_num_threads(1)
        sk.set_num_threads(6)
        assert sk.get_num_threads() == 6
        assert work() == expected
        assert len(own_pool()) == pool_size(6)
    """)


def test_the_environment_variable_wins():
    code = """
        torch.set_num_threads(1)
        assert (sk.get_num_threads(), threads_started_by(work)) == (3, pool_size(3))
    """
    run(code, SKATTER_NUM_THREADS="3", OMP_NUM_THREADS="1")


def test_forks_and_data_loaders():
    run("""
        torch.set_num_threads(3)
        expected = work()
        # GCC's OpenMP would hang in the child, so skatter's own pool has to serve there.
        if os.fork() == 0:
            torch.set_num_threads(3)
            os._exit(0 if work() == expected and len(own_pool()) == pool_size(3) else 1)
        assert os.wait()[1] == 0

        def in_worker(batch):
            return sk.get_num_threads(), threads_started_by(work), work() == expected

        loader = torch.utils.data.DataLoader(
            [0], num_workers=1, collate_fn=in_worker, multiprocessing_context="fork"
        )
        assert [tuple(x) for x in loader] == [(1, 0, True)]
    """)


@pytest.mark.skipif(len(CPUS) == 1, reason="this machine has one CPU")
def test_openmp_pins_the_main_thread_but_not_skatter():
    code = f"""
        data + 1
        assert len(os.sched_getaffinity(0)) == 1
        assert sk.get_num_threads() == torch.get_num_threads()
        assert skatter.get_num_threads() == 2
        before = others()
        skatter.segment_reduce(*arrays)
        assert [sorted(os.sched_getaffinity(x)) for x in others() - before] == [{CPUS[:2]}]
    """
    # skatter is loaded first, and so cannot have been linked to PyTorch's OpenMP.
    first = f"import os; os.sched_setaffinity(0, {CPUS[:2]}); import skatter"
    run(code, first + PRELUDE, OMP_PROC_BIND="CLOSE", OMP_PLACES="threads")


def test_autograd_runs_on_a_thread_with_a_stack_of_64_kib():
    run("""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        def gradients(width, reduce):
            table = torch.ones(1000, width, requires_grad=True)
            entries = torch.ones(len(ids), width, requires_grad=True)
            result = sk.scatter(table, ids, entries, reduce=reduce)
            result = sk.segment_reduce(sk.gather(result, ids), ids, reduce=reduce)
            return torch.autograd.grad(sk.transpose(result).sum(), [table, entries])

        threading.stack_size(64 << 10)
        small = ThreadPoolExecutor(1)
        for case in [(width, reduce) for width in [1, 3, 40] for reduce in ["sum", "mean", "max"]]:
            expected = gradients(*case)
            assert all(map(torch.equal, small.submit(gradients, *case).result(), expected))
    """)


def test_threadpoolctl_lists_and_limits_skatter():
    pytest.importorskip("threadpoolctl")
    run("""
        import ctypes, shutil, tempfile
        from threadpoolctl import threadpool_info, threadpool_limits

        # Another package's extension of the same name is not taken for skatter's.
        with tempfile.TemporaryDirectory() as folder:
            ctypes.CDLL(shutil.copy(skatter._native.__file__, folder))
            (info,) = [x for x in threadpool_info() if x["user_api"] == "skatter"]
        default = skatter.get_num_threads()
        assert (info["num_threads"], info["version"]) == (default, skatter.__version__)

        with threadpool_limits(1):
            assert threads_started_by(lambda: (work(), skatter.segment_reduce(*arrays))) == 0
            with threadpool_limits(default + 1, user_api="skatter"):
                assert skatter.get_num_threads() == sk.get_num_threads() == default + 1
            assert skatter.get_num_threads() == 1

        torch.set_num_threads(default + 2)
        assert (skatter.get_num_threads(), sk.get_num_threads()) == (default, default + 2)
        skatter.set_num_threads(default)
        with threadpool_limits(1, user_api="skatter"):
            assert sk.get_num_threads() == 1
        assert sk.get_num_threads() == default
    """)
