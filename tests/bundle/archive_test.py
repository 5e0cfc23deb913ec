"""Unpacks the bundle away from the checkout, and runs it as on a host without a GPU."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).with_name("gpu_bundle.tar.gz")
ENVIRONMENT = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("another place")
    with tarfile.open(ARCHIVE) as archive:
        assert all(member.isfile() for member in archive), "a link may lead outside"
        archive.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


def run(root, folder, *arguments):
    command = [sys.executable, root / "run.py", "--jobs=2", "--seconds=3000", *arguments]
    ending = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert ending.returncode == 0, ending.stdout + ending.stderr
    assert (folder / "report.md").read_text() == ending.stdout
    rows = re.findall(r"^\| (\w+) \| ([\w ]+) \| (\d+) \| \d+ \| (\d+) ", ending.stdout, re.M)
    return {step: (verdict, int(passed), int(skipped)) for step, verdict, passed, skipped in rows}


def test_size():
    assert ARCHIVE.stat().st_size <= 45 << 20


@pytest.mark.parametrize("program", ["bin/cuda_gpu", "python/skatter/_native.so"])
def test_libraries_come_from_the_bundle_or_the_system(root, program):
    # The script shows lib/ to the test program alone.
    search = {"LD_LIBRARY_PATH": str(root / "lib")} if program.startswith("bin/") else {}
    listing = subprocess.check_output(["ldd", root / program], env=ENVIRONMENT | search, text=True)
    places = re.findall(r"=> (.*?)(?: \(0x\w+\))?$", listing, re.M)
    assert places
    assert [x for x in places if not x.startswith((str(root), "/lib", "/usr/lib"))] == []


def test_the_package_has_the_cuda_rows(root):
    code = "import skatter; print(skatter.__file__, {k['device'] for k in skatter.kernels()})"
    command = [sys.executable, "-c", code]
    output = subprocess.check_output(command, cwd=root / "python", env=ENVIRONMENT, text=True)
    assert output.startswith(str(root))
    assert "'cuda'" in output


def test_it_has_what_the_steps_with_pytorch_import(root):
    for file in [
        "python/skatter/torch/__init__.py",
        "python/tests/pytorch/calls.py",
        "python/tests/pytorch/device_test.py",
        "python/tests/pytorch/overrides_calls.py",
        "benchmarks/threads.py",
    ]:
        assert (root / file).is_file()


def test_the_host_step_passes_and_the_rest_are_skipped(root, tmp_path):
    steps = run(root, tmp_path)
    verdict, passed, _ = steps.pop("host")
    assert (verdict, passed > 0) == ("passed", True)
    assert {
        "variants",
        "python",
        "torch",
        "jax",
        "memcheck",
        "benchmark",
        "threads",
    } <= steps.keys()
    assert {found[:2] for found in steps.values()} == {("skipped", 0)}
    assert steps["variants"][2] > 100


def test_a_step_runs_alone(root, tmp_path):
    assert run(root, tmp_path, "streams").keys() == {"streams"}
