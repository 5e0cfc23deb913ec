"""Runs one workload on a device. "cpu" stands in for "cuda" in a rehearsal."""

import gc
import math
import os
import time
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import torch
from torch import Tensor

import skatter
from benchmarks import harness
from benchmarks.cuda import cusparse, rules
from benchmarks.cuda.inputs import DeviceInputs
from benchmarks.cuda.workloads import SMALL, WORKLOADS
from benchmarks.harness import Call, Outcome
from benchmarks.libraries import with_jax, with_skatter, with_torch
from benchmarks.problems import Problem
from benchmarks.workloads import Graph

# JAX reads this when it first touches the GPU. It would take three quarters of the memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

OURS = (with_skatter.LIBRARY, with_skatter.PLANNED)
PEERS = (with_torch.LIBRARY, with_torch.DETERMINISTIC, with_jax.LIBRARY, cusparse.LIBRARY)

# Their size is their point.
UNSCALED = ("scatter_tiny", "aggregate_pubmed", *SMALL)
# The least that the others move: twenty times an H100's cache.
LEAST_BYTES = 10**9


@dataclass(frozen=True)
class Setup:
    device: str
    graph: Graph | None
    rounds: int
    scale: float | None  # In place of the whole number that reaches LEAST_BYTES.


@dataclass(frozen=True)
class Result:
    bytes_moved: int
    outcome: Outcome
    notes: list[str]


def _repeat(call: Call, times: int) -> None:
    for _ in range(times):
        result = call()
    # JAX has a stream of its own, so the end of its work is seen through the host.
    if isinstance(result, jax.Array):
        result.block_until_ready()


def time_with_events(call: Call, times: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    _repeat(call, times)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def time_with_clock(call: Call, times: int) -> float:
    start = time.perf_counter()
    _repeat(call, times)
    return time.perf_counter() - start


def _as_tensor(result: Tensor | jax.Array) -> Tensor:
    return result if isinstance(result, Tensor) else torch.from_dlpack(result.block_until_ready())


def describe(setup: Setup) -> str:
    name = torch.cuda.get_device_name() if setup.device == "cuda" else "A rehearsal on CPU tensors"
    libraries = (with_skatter.LIBRARY, with_torch.LIBRARY, with_jax.LIBRARY)
    versions = ", ".join(f"{library.name} {library.version}" for library in libraries)
    return f"{name}, medians of {setup.rounds} rounds. {versions}."


def _problem(name: str, setup: Setup) -> Problem:
    def make(scale: float) -> Problem:
        return WORKLOADS[name](DeviceInputs(setup.device, setup.graph, scale))

    if name in UNSCALED:
        return make(1)
    return make(setup.scale or math.ceil(LEAST_BYTES / make(1).bytes_moved))


def run(name: str, setup: Setup) -> Result:
    gc.collect()
    torch.cuda.empty_cache()  # The others cannot use what PyTorch keeps from the last workload.
    stopwatch = time_with_events if setup.device == "cuda" else time_with_clock
    take_turn = partial(rules.take_turn, stopwatch=stopwatch)

    problem = _problem(name, setup)
    if any(isinstance(x, np.ndarray) for x in vars(problem).values()):
        raise TypeError("an input is NumPy's, which only a rehearsal could mix with tensors")
    entrants = rules.admit(problem, OURS, PEERS, _as_tensor)
    source = torch.randint(256, (problem.bytes_moved // 2,), dtype=torch.uint8, device=setup.device)
    copy = partial(torch.empty_like(source).copy_, source)
    outcome = harness.race(
        entrants.ours,
        entrants.others,
        time_copy=lambda: take_turn(copy),
        rounds=setup.rounds,
        time_call=take_turn,
        settle=lambda: None,  # Every turn ends with an idle device.
        league=lambda contender: contender.library,  # Each has a column, and most a target.
    )
    skatter.synchronize()
    return Result(problem.bytes_moved, outcome, entrants.notes)
