"""SKATTER_TRACE prints one line for each call."""

import os
import re
import subprocess
import sys

import pytest

import skatter

PRELUDE = "import numpy as np, skatter\nx = np.ones((3000, 2), np.float32)\n"


def run(code, trace="1"):
    environment = os.environ | {"SKATTER_TRACE": trace, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_a_line_has_the_operation_shapes_methods_kernels_threads_and_time():
    result = run("skatter.segment_reduce(x, offsets=[0, 10, 3000], reduce='max')")
    assert re.fullmatch(
        r"skatter: segment_max float32 data=\(3000, 2\) offsets=\(3,\) out=\(2, 2\) "
        rf"method=fold.batches kernels=\S*fold_max_float32_cpu_{skatter.isa()}\S* "
        r"threads=1 time=\d+\.\dus\n",
        result.stderr,
    )


def test_it_counts_the_threads_that_were_used():
    code = "skatter.set_num_threads(3); skatter.transpose(np.ones((999, 999)))"
    assert " threads=3 " in run(code).stderr


def test_a_kernel_that_is_only_looked_up_is_not_listed():
    line = run("skatter.segment_reduce(np.ones((3000, 64)), offsets=range(0, 3001, 10))").stderr
    assert "method=fold.pipeline" in line
    assert "fold_blocks" not in line
    assert "pack" not in line


def test_small_calls_and_plans_have_their_lines():
    code = "skatter.gather(x, np.arange(3)); skatter.gather(x.T, skatter.Plan([1, 0], 2))"
    small, plan, planned = run(code).stderr.splitlines()
    assert "gather float32 data=(3000, 2) index=(3,) out=(3, 2) method=gather.serial" in small
    assert "skatter: plan int64 ids=(2,)" in plan
    assert "method=group.counting_sort" in plan
    assert " index=plan " in planned


def test_a_call_that_fails_says_so_once():
    code = "try: skatter.gather(x, np.array([3000]))\nexcept IndexError: pass"
    (line,) = run(code).stderr.splitlines()
    assert line.endswith("us failed")


@pytest.mark.parametrize("value", ["", "0"])
def test_it_is_off_unless_asked_for(value):
    result = run("skatter.transpose(x)", value)
    assert (result.returncode, result.stderr) == (0, "")


def test_another_value_is_an_error():
    message = 'ValueError: SKATTER_TRACE is "yes", but must be 0 or 1'
    assert message in run("skatter.transpose(x)", "yes").stderr
