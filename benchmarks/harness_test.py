"""Tests the rules of a race on scripted times, with no peer installed."""

import os
import sys

import numpy as np
import pytest

from benchmarks import harness, report
from benchmarks.arrays import ALIGNMENT, ready_output
from benchmarks.harness import Contender
from benchmarks.problems import SegmentReduce
from benchmarks.workloads import Inputs, aggregate_zipf

SUMS = SegmentReduce("sum", np.float32([1, 2, 4]), np.int64([0, 2, 2, 3]))


def check_against_sums(result):
    ours = Contender("skatter", "", lambda: np.float32([3, 0, 4]))
    harness.check(SUMS, ours, [Contender("Peer", "spelling", lambda: result)])


def scripted(library, spelling, *milliseconds):
    return Contender(library, spelling, (time / 1e3 for time in milliseconds).__next__)


def race(ours, *peers, rounds=3):
    return harness.race(ours, peers, lambda: 0.001, rounds, lambda call: call(), lambda: None)


def test_check_forgives_only_rounding_and_empty_segments():
    check_against_sums(np.float32([3.000001, -np.inf, 4]))
    with pytest.raises(harness.MismatchError):
        check_against_sums(np.float32([3.01, -np.inf, 4]))


@pytest.mark.parametrize(
    "result",
    [
        np.float32([3, 0, np.nan]),
        np.float32([3, 0]),
        np.float32([[3], [0], [4]]),
        np.float64([3, 0, 4]),
        ready_output((3,), np.float32),
    ],
    ids=["nan", "short", "rank", "dtype", "unwritten"],
)
def test_check_names_the_peer_that_disagrees(result):
    with pytest.raises(harness.MismatchError, match="Peer spelling disagrees with skatter"):
        check_against_sums(result)


def test_ratio_is_of_medians_against_the_fastest_spelling():
    outcome = race(
        scripted("skatter", "", 2, 50, 2),
        scripted("A", "lucky once", 1, 8, 8),
        scripted("A", "steady", 6, 6, 90),
        scripted("B", "", 7, 7, 7),
    )
    assert outcome.fastest_peer.spelling == "steady"
    assert outcome.ratio == pytest.approx(3)


def test_only_spellings_far_behind_another_peer_retire():
    outcome = race(
        scripted("skatter", "", 1, 1, 1),
        scripted("A", "best", 100, 100, 100),
        scripted("A", "one bad turn", 900, 110, 110),
        scripted("B", "hopeless", 900, 900),
    )
    assert [outcome.retired(peer) for peer in outcome.peers] == [False, False, True]


def test_report_has_each_library_and_the_geometric_mean():
    outcomes = {
        "win": race(
            scripted("skatter", "", 1, 1, 1),
            scripted("A", "a", 8, 8, 8),
            scripted("B", "b", 90, 90),
        ),
        "loss": race(scripted("skatter", "", 4, 4, 4), scripted("B", "b", 2, 2, 2)),
    }
    lines = report.results(outcomes, {"win": 1.5, "loss": 1}, ["A", "B"]).splitlines()
    win, loss = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:4])
    assert win == ["win", "1", "8", "(90)", "1", "A a", "8.00", "1.5"]
    assert loss == ["loss", "4", "-", "2", "1", "B b", "0.50", "1"]
    assert "Geometric mean of the ratios: 2.00" in lines


def test_zipf_graph_is_skewed_and_aligned():
    problem = aggregate_zipf(Inputs(), nodes=100, edges=100_000)
    assert problem.offsets[[0, -1]].tolist() == [0, 100_000]
    first, second, *_ = sorted(problem.lengths, reverse=True)
    assert first / second == pytest.approx(2, rel=0.1)
    assert all(x.ctypes.data % ALIGNMENT == 0 for x in (problem.data, problem.rows))
    assert problem.bytes_moved == 2 * 100 * 64 * 4 + 8 * (101 + 100_000)


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]))
