"""Life in a process: the GIL, threads, fork, exit, references and the environment."""

import os
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, run_python

import skatter
from skatter import Plan, segment_reduce

ISAS = {"x86_64": ["baseline", "avx2", "avx512"], "aarch64": ["neon"]}[platform.machine()]

# Large enough for the thread pool.
WORKLOAD = """
import numpy as np, skatter
rng = np.random.default_rng(0)
data, ids = rng.random((50_000, 32), np.float32), rng.zipf(1.5, 50_000) % 1000
def work():
    return skatter.segment_reduce(data, ids).tobytes()
"""


@pytest.fixture
def workload():
    rng = np.random.default_rng(0)
    return rng.random((50_000, 32), np.float32), rng.integers(0, 1000, 50_000)


@pytest.mark.parametrize(
    "call",
    [
        lambda data, ids: segment_reduce(data, ids, num_segments=1000),
        lambda _, ids: Plan(ids, 1000),
    ],
    ids=["segment_reduce", "Plan"],
)
def test_the_gil_is_released(call, workload):
    start, ran = threading.Event(), threading.Event()
    waiter = threading.Thread(target=lambda: start.wait() and ran.set())
    interval = sys.getswitchinterval()
    # With no forced switches, the waiter can run only if this thread gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        waiter.start()
        start.set()
        for _ in range(5000):
            if ran.is_set():
                break
            call(*workload)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        waiter.join()


def test_threads_share_a_plan(workload):
    data, ids = workload
    plan = Plan(ids, 1000)
    inputs = [data[:, :width] for width in range(1, 33)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda values: segment_reduce(values, plan), inputs))
    for values, result in zip(inputs, results, strict=True):
        assert_same(result, segment_reduce(values, ids))


def test_the_thread_count_changes_no_bit(workload):
    initial = skatter.get_num_threads()
    expected = segment_reduce(*workload)
    for n in [1, 2, 7, initial]:
        skatter.set_num_threads(n)
        assert skatter.get_num_threads() == n
        assert_same(segment_reduce(*workload), expected)


def test_fork_after_use():
    code = """
        import os
        expected = work()
        if os.fork() == 0:
            os._exit(0 if work() == expected else 1)
        print(os.wait()[1], work() == expected)
    """
    assert run_python(WORKLOAD, code, SKATTER_NUM_THREADS="4") == "0 True"


def test_exit_with_calls_in_flight():
    code = """
        import threading
        plan, busy = skatter.Plan(ids, 1000), threading.Barrier(5)
        def loop(n):
            busy.wait()
            while True:
                skatter.segment_reduce(data[:n], plan if n == len(ids) else ids[:n])
        for n in [10, 100, 1000, len(ids)]:
            threading.Thread(target=loop, args=[n], daemon=True).start()
        busy.wait()
        print(len(work()))
    """
    assert run_python(WORKLOAD, code, SKATTER_NUM_THREADS="4") == str(1000 * 32 * 4)


@pytest.mark.parametrize("cap", ISAS)
def test_the_environment_caps_the_instruction_set_and_changes_no_bit(cap):
    code = "import zlib; print(skatter.isa(), zlib.crc32(work()))"
    best, checksum = run_python(WORKLOAD, code).split()
    expected = min(cap, best, key=ISAS.index)
    assert run_python(WORKLOAD, code, SKATTER_ISA=cap) == f"{expected} {checksum}"


def test_baseline_names_the_least_instruction_set_of_any_architecture():
    assert run_python("import skatter; print(skatter.isa())", SKATTER_ISA="baseline") == ISAS[0]


def test_the_environment_sets_the_thread_count():
    code = "import skatter; print(skatter.get_num_threads())"
    assert run_python(code, SKATTER_NUM_THREADS="7") == "7"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert run_python(pin, code) == "1"


@pytest.mark.parametrize("value", ["1", " 1 ", "1,4", "+1"])
def test_omp_num_threads_limits_the_default_thread_count(value):
    code = "import skatter; print(skatter.get_num_threads())"
    assert run_python(code, OMP_NUM_THREADS=value) == "1"
    assert run_python(code, OMP_NUM_THREADS=value, SKATTER_NUM_THREADS="7") == "7"


@pytest.mark.parametrize("value", ["", "0", "-1", "1x", "1.5", "auto", "5000", "9" * 30])
def test_a_value_of_omp_num_threads_that_limits_nothing_is_no_error(value):
    code = "work(); print(skatter.get_num_threads())"
    default = run_python(WORKLOAD, code, OMP_NUM_THREADS="1024")
    assert run_python(WORKLOAD, code, OMP_NUM_THREADS=value) == default


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="this machine has one CPU")
def test_a_pinned_thread_changes_neither_the_count_nor_the_cpus_of_the_pool():
    code = """
        import os, threading
        from pathlib import Path
        cpus = os.sched_getaffinity(0)
        def pinned():
            os.sched_setaffinity(0, [min(cpus)])
            print(skatter.get_num_threads())
            skatter.set_num_threads(2)
            work()
        thread = threading.Thread(target=pinned)
        thread.start()
        thread.join()
        names = Path("/proc/self/task").glob("*/comm")
        (worker,) = [int(x.parent.name) for x in names if x.read_text().strip() == "skatter"]
        print(os.sched_getaffinity(worker) == cpus)
    """
    default = run_python("import skatter; print(skatter.get_num_threads())")
    assert run_python(WORKLOAD, code).split() == [default, "True"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="this machine has one CPU")
def test_a_library_that_brings_openmp_and_pins_the_main_thread_leaves_the_count():
    code = """
        import ctypes, os, skatter
        ctypes.CDLL("libgomp.so.1")
        print(len(os.sched_getaffinity(0)), skatter.get_num_threads())
    """
    default = run_python("import skatter; print(skatter.get_num_threads())")
    assert run_python(code, OMP_PROC_BIND="close", OMP_PLACES="threads") == f"1 {default}"


@pytest.mark.parametrize(
    ("variable", "value", "query"),
    [
        ("SKATTER_ISA", "sse9", "isa"),
        ("SKATTER_NUM_THREADS", "0", "get_num_threads"),
        ("SKATTER_NUM_THREADS", "2x", "get_num_threads"),
    ],
)
def test_a_bad_environment_fails_the_calls_and_not_the_import(variable, value, query):
    code = f"""
        import skatter
        for call in [skatter.{query}, lambda: skatter.segment_reduce([1], [0])]:
            try:
                call()
            except ValueError as error:
                print({variable!r} in str(error))
    """
    assert run_python(code, **{variable: value}).split() == ["True", "True"]


def test_ml_dtypes_is_not_imported():
    assert run_python(WORKLOAD, "import sys; work(); print('ml_dtypes' in sys.modules)") == "False"
