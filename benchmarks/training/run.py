"""Races whole training steps with and without skatter, and prints a Markdown table.

Each way runs in a fresh process with default settings, so page faults and spinning threads count.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext

import torch
import torch_geometric

import skatter
from benchmarks import harness, report
from benchmarks.memory import peak_resident_bytes
from benchmarks.training import by_hand, graph_networks
from benchmarks.training.case import CSR, OURS, STOCK, Step

CASES = graph_networks.CASES | by_hand.CASES

# Long enough for several steps of a small model.
TURN_SECONDS = 0.3

_step: list[Step] = []  # That of the way which this process runs.


def _finished(step: Step) -> Step:
    """Every way waits for the GPU once, at the end of its step."""

    def run() -> torch.Tensor:
        result = step()
        torch.cuda.synchronize()
        return result

    return run


def peak_bytes(device: str) -> int:
    return torch.cuda.max_memory_allocated() if device == "cuda" else peak_resident_bytes()


def set_up(name: str, way: str, device: str) -> list[float]:
    """Returns the size of the first two steps' results. The second depends on the gradients."""
    torch.manual_seed(0)
    # As a lasting default, the device would slow down each of PyTorch's calls.
    with torch.device(device) if device == "cuda" else nullcontext():
        step = CASES[name].ways[way]()
    _step.append(_finished(step) if device == "cuda" else step)
    results = [float(_step[0]().detach().double().norm()) for _ in range(2)]
    harness.wait_until_idle()
    return results


def take_turn() -> float:
    seconds = harness.take_turn(_step[0], timed=TURN_SECONDS)
    harness.wait_until_idle()
    return seconds


def race(name: str, rounds: int, device: str) -> list[str]:
    case, spawn = CASES[name], multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        ways = {way: stack.enter_context(ProcessPoolExecutor(1, spawn)) for way in case.ways}
        started = {way: process.submit(set_up, name, way, device) for way, process in ways.items()}
        results = {way: future.result() for way, future in started.items()}
        torch.testing.assert_close(results[OURS], results[STOCK], rtol=case.tolerance, atol=0)
        turns = [{way: ways[way].submit(take_turn).result() for way in ways} for _ in range(rounds)]
        peaks = {way: ways[way].submit(peak_bytes, device).result() for way in (STOCK, OURS)}
    seconds = {way: statistics.median(turn[way] for turn in turns) for way in ways}
    return [
        name,
        *(report.milliseconds(seconds[way]) if way in ways else "" for way in (STOCK, CSR, OURS)),
        f"{seconds[STOCK] / seconds[OURS]:.2f}",
        f"{case.target:g}",
        *(f"{peak / 1e6:.0f}" for peak in peaks.values()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("./bazelw run //benchmarks:models --", description=__doc__)
    parser.add_argument("pattern", nargs="?", type=re.compile, default="", help="of the cases")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: %(default)s")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    names = list(filter(arguments.pattern.search, CASES))
    if not names or arguments.rounds < 1:
        parser.error("the pattern must match a case, and --rounds be at least 1")

    rows = []
    for name in names:
        rows.append(race(name, arguments.rounds, arguments.device))
        print(" | ".join(rows[-1]), file=sys.stderr)
    on_cpu = f"{skatter.isa()}, {torch.get_num_threads()} threads"
    print(
        f"PyTorch {torch.__version__}, PyTorch Geometric {torch_geometric.__version__}, "
        f"{torch.cuda.get_device_name() if arguments.device == 'cuda' else on_cpu}.\n"
    )
    times = [f"{way} ms" for way in (STOCK, CSR, OURS)]
    print(report.table([["Step", *times, "Ratio", "Target", "Stock MB", "skatter MB"], *rows]))


if __name__ == "__main__":
    main()
