"""The static library inside a user's shared library, which a program loads and unloads."""

import os
import subprocess
import sys
import tarfile
import textwrap

import pytest

PRELUDE = """
import _ctypes, ctypes, os, sys, time
from pathlib import Path

# The pool of a call on four threads.
POOL = min(4, len(os.sched_getaffinity(0))) - 1

EARLIER = os.listdir("/proc/self/task")  # An emulator has threads of its own.

def workers():
    return [int(x) for x in os.listdir("/proc/self/task") if x not in EARLIER]

def is_loaded():
    return sys.argv[1] in Path("/proc/self/maps").read_text()
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open("dist.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    (root,) = folder.iterdir()

    def link(name, *flags):
        sources = ["tests/release/plugin.c", f"-I{root}/include", root / "lib/libskatter.a"]
        options = ["-shared", "-fPIC", "-pthread", "-Wl,--gc-sections", *flags]
        subprocess.run([os.environ["CC"], "-o", folder / name, *sources, *options], check=True)
        return folder / name

    return link


@pytest.fixture(scope="module")
def plugin(build):
    return build("plugin.so")


def run(plugin, code, **variables):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), plugin]
    return subprocess.check_output(command, env=variables, text=True, timeout=120).strip()


def test_unloading_ends_the_threads_and_frees_their_stacks(plugin):
    code = """
        def cycle():
            library = ctypes.CDLL(sys.argv[1])
            assert library.Transpose(4) and len(workers()) == POOL
            _ctypes.dlclose(library._handle)
            assert not is_loaded()
            # The kernel lists a thread for a moment after it has been joined.
            while workers():
                time.sleep(0.001)
            return len(Path("/proc/self/maps").read_text().splitlines())

        mappings = [cycle() for _ in range(50)]
        print(mappings[-1] - mappings[5])
    """
    assert int(run(plugin, code)) < 20  # Each stack that was lost would be two.


def test_a_fork_after_unloading_runs_no_handler_of_the_library(plugin):
    code = """
        library = ctypes.CDLL(sys.argv[1])
        assert library.Transpose(4)
        _ctypes.dlclose(library._handle)
        if os.fork() == 0:
            os._exit(0)
        print(is_loaded(), os.wait()[1])
    """
    assert run(plugin, code) == "False 0"


@pytest.mark.skipif("TEST_UNDER_QEMU" in os.environ, reason="QEMU aborts in such a child")
def test_the_child_of_a_fork_may_unload_it(plugin):
    code = """
        import warnings
        warnings.simplefilter("ignore")
        library = ctypes.CDLL(sys.argv[1])
        assert library.Transpose(4)
        if os.fork() == 0:
            _ctypes.dlclose(library._handle)
            os._exit(is_loaded())
        print(os.wait()[1], library.Transpose(4))
    """
    assert run(plugin, code) == "0 1"


def test_the_program_may_exit_while_calls_run(plugin):
    code = """
        library = ctypes.CDLL(sys.argv[1])
        assert library.StartCalling()
        while len(workers()) <= POOL:
            time.sleep(0.001)
        print("exiting")
    """
    assert {run(plugin, code) for _ in range(10)} == {"exiting"}


def test_openmp_pins_the_main_thread_but_not_the_pool(build):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) == 1:
        pytest.skip("this machine has one CPU")
    code = """
        library = ctypes.CDLL(sys.argv[1])
        assert len(os.sched_getaffinity(0)) == 1
        assert library.Transpose(2)
        print([sorted(os.sched_getaffinity(x)) for x in workers()])
    """
    with_openmp = build("openmp.so", "-Wl,--no-as-needed", "-fopenmp")
    assert run(with_openmp, code, OMP_PROC_BIND="close", OMP_PLACES="threads") == str([cpus])
