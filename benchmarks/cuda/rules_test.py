"""Tests the CUDA race's rules and verdicts on scripted results and times, with no peer or GPU."""

import os
import sys

import numpy as np
import pytest

from benchmarks import harness
from benchmarks.cuda import rules, targets
from benchmarks.harness import Contender, Library
from benchmarks.problems import MismatchError, SegmentReduce
from benchmarks.workloads import WORKLOADS

SUMS = SegmentReduce(np.float32([1, 2, 4]), np.int64([0, 2, 3]), "sum")


def right():
    return np.float32([3, 4])


def wrong():
    return np.float32([3, 5])


def unsupported(*_):
    raise NotImplementedError("no such dtype\nand a long trace")


def library(name, *calls):
    return Library(name, "", None, {SegmentReduce: lambda _: ((f.__name__, f) for f in calls)})


def admit(ours, *peers):
    return rules.admit(SUMS, [library("skatter", call) for call in ours], peers, np.asarray)


def race(milliseconds):
    """Each key is a library, and each value its spellings' times. The copy takes 1 ms."""
    ours, *peers = (
        Contender(name, str(time), lambda time=time: time / 1e3)
        for name, times in milliseconds.items()
        for time in times
    )
    return harness.race(
        ours, peers, lambda: 0.001, 3, lambda call: call(), lambda: None, lambda c: c.library
    )


def cells(name, outcome):
    return [cell.strip() for cell in targets.row(name, 1_250_000_000, outcome).split("|")[1:-1]]


def test_peers_that_fail_or_disagree_are_named_and_the_rest_go_on():
    broken = Library("B", "", None, {SegmentReduce: unsupported})
    entrants = admit([right, right], broken, library("A", unsupported, wrong, right))
    assert [contender.library for contender in entrants.others] == ["skatter", "A"]
    assert entrants.notes == [
        "B is left out. NotImplementedError: no such dtype",
        "A unsupported is left out. NotImplementedError: no such dtype",
        "A wrong is left out. MismatchError: 1 of 2 elements differ, "
        "the first being 5.0 against 4.0",
    ]


@pytest.mark.parametrize(
    ("ours", "peer"),
    [([wrong, wrong], right), ([right, wrong], right), ([right], unsupported)],
    ids=["outvoted", "the plan differs", "unconfirmed"],
)
def test_our_result_is_not_timed_unless_it_is_confirmed(ours, peer):
    with pytest.raises(MismatchError):
        admit(ours, library("A", peer))


@pytest.mark.parametrize(("seconds", "calls"), [(1e-6, [1, 16]), (0.007, [1, 3]), (0.5, [1])])
def test_a_turn_is_the_mean_of_a_bounded_number_of_calls(seconds, calls):
    seen = []

    def stopwatch(_, times):
        seen.append(times)
        return seconds * times

    assert rules.take_turn(right, stopwatch) == pytest.approx(seconds)
    assert seen == calls


def test_a_slow_library_runs_every_round_in_its_fastest_spelling():
    outcome = race({"skatter": [1], "PyTorch": [1], "PyTorch det.": [50, 900]})
    assert [len(peer.turns) for peer in outcome.peers] == [3, 3, 1]


def test_each_target_has_its_own_contender_and_reference():
    times = {"skatter": [4], "With plan": [2], "PyTorch": [9, 5], "PyTorch det.": [10]}
    outcome = race(times)
    verdicts = "2.50 x PyTorch det. meets 2; plan 2.50 x PyTorch MISSES 3"
    assert cells("scatter_max", outcome)[1:] == [
        "1.25",
        "4",
        "2",
        "5",
        "10",
        "-",
        "-",
        "1",
        verdicts,
    ]
    assert cells("gather", outcome)[-1] == "0.25 x Copy MISSES 0.85"
    assert cells("unique", outcome)[-1] == "none"
    assert "met: 3 of 4." in targets.summary({"scatter_add": outcome, "scatter_max": outcome})


def test_a_target_without_its_reference_is_not_met():
    outcome = race({"skatter": [1], "JAX": [9]})
    assert cells("softmax_heads", outcome)[-1] == "not judged, for want of PyTorch"
    assert "met: 0 of 1." in targets.summary({"softmax_heads": outcome})


def test_targets_name_workloads():
    assert targets.TARGETS.keys() <= WORKLOADS.keys()


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]))
