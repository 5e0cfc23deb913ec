"""Marks that choose the libraries of a CUDA test, and a way to run code in a new process."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence

import cuda_stand_ins as stand_ins
import pytest

ALL = ["torch", "cupy", "jax", "unknown"]
WITH_STREAMS = ["torch", "cupy"]
MUTABLE = ["torch", "cupy", "unknown"]
STAND_INS = ["emulated"] if stand_ins.IS_EMULATED else []


def only(names: Sequence[str]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("lib", names, indirect=True)


def emulated_only(test: Callable[..., None]) -> Callable[..., None]:
    needs = pytest.mark.skipif(not STAND_INS, reason="it looks inside the emulator")
    return needs(pytest.mark.parametrize("load", ["emulated"], indirect=True)(test))


def run_in_child(code: str) -> tuple[int, str]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return ended.returncode, ended.stderr.decode()
