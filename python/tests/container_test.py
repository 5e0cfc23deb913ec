"""A container's limits, from files that a test mounts over /sys/fs/cgroup for one child process."""

import os
import subprocess
import sys
import textwrap

import pytest

MIB = 1 << 20
UNSHARE = ["unshare", "--map-root-user", "--mount"]
MOUNT = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'

ATTEMPT = """
import numpy as np, skatter

def attempt(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
        print("ok")
    except MemoryError as error:
        print(error)

def of_size(mib):
    return np.broadcast_to(np.float32(1), (mib, 1 << 18))
"""


@pytest.fixture
def run(tmp_path):
    if subprocess.run([*UNSHARE, "sh", "-c", MOUNT, tmp_path, "true"]).returncode != 0:
        pytest.skip("this machine allows no mount namespace")

    def in_container(code, *, cpus=1000, limit=1 << 20, used=0, **variables):
        # The child reads those of v1 or v2, whichever this machine tells it that it is in.
        files = {
            "cpu.max": f"{int(cpus * 100_000)} 100000",
            "cpu/cpu.cfs_quota_us": int(cpus * 100_000),
            "cpu/cpu.cfs_period_us": 100_000,
            "memory.max": limit * MIB,
            "memory.swap.max": 0,
            "memory.stat": f"file 0\nactive_anon {used * MIB}",
            "memory/memory.limit_in_bytes": limit * MIB,
            "memory/memory.memsw.limit_in_bytes": limit * MIB,
            "memory/memory.stat": f"cache 0\ntotal_active_anon {used * MIB}",
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        python = [sys.executable, "-c", ATTEMPT + textwrap.dedent(code)]
        inherited = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
        command = [*UNSHARE, "sh", "-c", MOUNT, tmp_path, *python]
        return subprocess.check_output(command, env=inherited | variables, text=True).splitlines()

    return in_container


def test_the_default_thread_count_follows_the_cpu_quota(run):
    code = "print(skatter.get_num_threads())"
    assert run(code, cpus=0.5) == ["1"]
    assert run(code, cpus=0.5, OMP_NUM_THREADS="8") == ["1"]
    assert run(code, cpus=0.5, SKATTER_NUM_THREADS="3") == ["3"]
    assert run(code) == [str(len(os.sched_getaffinity(0)))]


def test_the_quota_also_limits_pytorchs_count(run):
    code = """
        import sys, types
        sys.modules["torch"] = types.SimpleNamespace(Tensor=object, get_num_threads=lambda: 64)
        print(skatter._native._get_torch_num_threads())
    """
    assert run(code, cpus=2.5) == ["3"]
    assert run(code) == ["64"]


def test_a_result_must_fit_beside_the_memory_in_use(run):
    code = """
        attempt(skatter.transpose, of_size(40))
        attempt(skatter.transpose, of_size(80))
        attempt(skatter.transpose, of_size(80), out=np.empty((1 << 18, 80), np.float32))
        attempt(skatter.Plan, [0], 20 << 20)
    """
    small, large, given, plan = run(code, limit=256, used=192)
    assert (small, given) == ("ok", "ok")
    assert large == (
        f"the result needs {80 * MIB} bytes, but only {64 * MIB} are left of the container's "
        f"memory limit of {256 * MIB}"
    )
    assert plan.startswith("the plan needs")


def test_two_results_must_fit_together(run):
    code = """
        x = of_size(40)
        for needs in [(True, False), (True, True)]:
            attempt(skatter.scatter_backward, x, x, np.arange(40), x, reduce="sum", needs=needs)
    """
    one, both = run(code, limit=256, used=192)
    assert one == "ok"
    assert both.startswith(f"the result needs {80 * MIB} bytes")


def test_unique_needs_room_only_for_the_values_that_it_finds(run):
    code = """
        attempt(skatter.unique, np.zeros(5 << 20, np.int64), return_counts=True)
        attempt(skatter.unique, np.zeros(5 << 20, np.int64), padded=True)
    """
    trimmed, padded = run(code, limit=1024, used=1000)
    assert trimmed == "ok"
    assert padded.startswith("the result needs")


def test_memory_that_the_allocator_has_kept_serves_again(run):
    code = """
        np.ones(100 << 20, np.uint8)
        attempt(skatter.transpose, of_size(80))
    """
    keeps_blocks = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    assert run(code, limit=256, used=192, **keeps_blocks) == ["ok"]
    assert run(code, limit=256, used=192) != ["ok"]


def test_a_workspace_must_be_within_the_limit(run):
    code = """
        ids = np.broadcast_to(np.int32(0), 20 << 20)
        attempt(skatter.segment_reduce, ids, ids, num_segments=1000, reduce="max", return_arg=True)
    """
    (message,) = run(code, limit=64)
    assert message.startswith("cannot allocate a workspace of")
    assert message.endswith(f"the container's memory limit is {64 * MIB}")
