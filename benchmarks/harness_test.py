"""Tests the rules of a race on scripted results and times, with no peer installed."""

import os
import sys
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

import skatter
from benchmarks import chart, guest, harness, problems, report
from benchmarks.arrays import ALIGNMENT
from benchmarks.harness import Contender
from benchmarks.problems import MismatchError
from benchmarks.random_calls import cases, compare, inputs, own_times
from benchmarks.random_calls import with_numpy as numpy_calls
from benchmarks.random_calls import with_skatter as skatter_calls
from benchmarks.workloads import PERIOD, WORKLOADS, Inputs, MissingInputError, aggregate_zipf

SUMS = problems.SegmentReduce(np.float32([1, 2, 4]), np.int64([0, 2, 2, 3]), "sum")


def check(problem, ours, peer):
    harness.check(problem, Contender("skatter", "", ours), [Contender("Peer", "spelling", peer)])


def small(name):
    return WORKLOADS[name].problem(Inputs(scale=0.002))


def check_against_sums(result):
    check(SUMS, lambda: np.float32([3, 0, 4]), lambda: result)


def scripted(library, spelling, *milliseconds):
    return Contender(library, spelling, (time / 1e3 for time in milliseconds).__next__)


def race(ours, *peers, rounds=3):
    return harness.race(ours, peers, lambda: 0.001, rounds, lambda call: call(), lambda: None)


def test_check_forgives_only_rounding_and_empty_segments():
    check_against_sums(np.float32([3.000001, -np.inf, 4]))
    with pytest.raises(MismatchError):
        check_against_sums(np.float32([3.01, -np.inf, 4]))


@pytest.mark.parametrize(
    "result",
    [
        np.float32([3, 0, np.nan]),
        np.float32([3, 0]),
        np.float32([[3], [0], [4]]),
        np.float64([3, 0, 4]),
    ],
    ids=["nan", "short", "rank", "dtype"],
)
def test_check_names_the_peer_that_disagrees(result):
    with pytest.raises(MismatchError, match="Peer spelling disagrees with skatter"):
        check_against_sums(result)


def test_a_peer_that_writes_nothing_does_not_inherit_our_result():
    p = small("gather")

    def take():
        return p.data.take(p.index, axis=0, out=p.out)

    check(p, take, take)
    with pytest.raises(MismatchError):
        check(p, take, lambda: p.out)


@pytest.mark.parametrize(
    "name", ["scatter_add", "scatter_add_zipf", "scatter_add_bf16", "scatter_add_scalar"]
)
def test_scatters_start_from_one_target_and_may_round_but_not_lose_an_update(name):
    p = small(name)

    def round_once():
        sums = p.out.astype(np.float64)
        np.add.at(sums, p.index, p.updates.astype(np.float64))
        p.out[...] = sums
        return p.out

    def round_each_step(count):
        np.add.at(p.out, p.index[:count], p.updates[:count])
        return p.out

    check(p, round_once, lambda: round_each_step(len(p.index)))
    with pytest.raises(MismatchError):
        check(p, round_once, lambda: round_each_step(len(p.index) - 1))


def test_any_update_may_win_an_assignment_but_one_must():
    p = problems.Scatter(
        "assign", np.float32([7, 8, 9]), np.int64([0, 1, 0]), np.float32([1, 2, 3])
    )
    last_wins = np.float32([3, 2, 9])
    p.check(np.float32([1, 2, 9]), last_wins)
    for wrong in ([7, 2, 9], [2, 2, 9], [3, 8, 9], [3, 2, 0]):
        with pytest.raises(MismatchError):
            p.check(np.float32(wrong), last_wins)


def test_small_probabilities_are_compared_relatively():
    p = problems.SegmentSoftmax(np.float32([0, -20]), np.int64([0, 2]))
    p.check(np.float32([1, 2.0612e-9]), np.exp(p.data))
    with pytest.raises(MismatchError):
        p.check(np.float32([1, 0]), np.exp(p.data))


def test_only_peers_may_give_unique_values_in_any_order():
    p = problems.Unique(np.int64([5, 3, 5]))
    first_seen, ascending = ([5, 3], [0, 1, 0]), ([3, 5], [1, 0, 1])
    check(p, lambda: first_seen, lambda: ascending)
    for ours, peer in [
        (ascending, ascending),
        (first_seen, ([3, 5], [0, 1, 0])),
        (first_seen, ([5, 3, 5], [0, 1, 2])),
    ]:
        with pytest.raises(MismatchError):
            check(p, lambda ours=ours: ours, lambda peer=peer: peer)


class SlowClock:
    """Reading it takes a microsecond."""

    now = 0.0

    def __call__(self):
        self.now += 1e-6
        return self.now


@pytest.mark.parametrize("seconds", [1.5e-6, 0.03, 0.5])
def test_a_turn_leaves_out_the_clock_and_calls_a_slow_spelling_once(seconds):
    clock = SlowClock()

    def call():
        clock.now += seconds

    assert harness.take_turn(call, clock) == pytest.approx(seconds, rel=0.01)
    assert clock.now < max(0.2, 1.1 * seconds)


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
        scripted("B", "behind", 400, 400),
        scripted("B", "hopeless", 1100),
    )
    assert [len(peer.turns) for peer in outcome.peers] == [3, 3, 2, 1]
    assert [outcome.retired(peer) for peer in outcome.peers] == [False, False, True, True]


def test_threads_settle_between_libraries():
    events = []
    ours, *peers = (
        Contender(name[0], name, partial(events.append, name)) for name in ("s", "A1", "A2", "B1")
    )
    harness.race(ours, peers, lambda: 1, 1, lambda call: call() or 1, partial(events.append, "|"))
    assert "".join(events) == "|s|A1A2|B1|"


def test_report_has_each_library_and_the_geometric_mean():
    outcomes = {
        "win": race(
            scripted("skatter", "", 1, 1, 1), scripted("A", "a", 8, 8, 8), scripted("B", "b", 90)
        ),
        "loss": race(scripted("skatter", "", 4, 4, 4), scripted("B", "b", 2, 2, 2)),
    }
    results = report.Results({"win": 1.5, "loss": 1}, ["A", "B"])
    lines = [results.row(*item) for item in outcomes.items()]
    win, loss = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert win == ["win", "1", "8", "(90)", "1", "8.00", "1.5", "A a"]
    assert loss == ["loss", "4", "-", "2", "1", "0.50", "1", "B b"]
    assert len({len(line) for line in lines + results.header().splitlines()}) == 1
    assert "ratios: 2.00. Targets met: 1 of 2." in results.summary(outcomes)


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name != "aggregate_pubmed"])
def test_inputs_are_aligned_finite_and_the_same_on_every_run(name):
    arrays, again = (
        [x for x in vars(small(name)).values() if isinstance(x, np.ndarray)] for _ in range(2)
    )
    assert arrays
    for x, y in zip(arrays, again, strict=True):
        assert x.ctypes.data % ALIGNMENT == 0
        assert x.flags.c_contiguous
        assert np.isfinite(x).all()
        assert np.array_equal(x, y)


def test_a_graph_is_not_made_up():
    with pytest.raises(MissingInputError, match="--graph"):
        small("aggregate_pubmed")


def test_values_repeat_past_their_period():
    values = Inputs().values(PERIOD + 5)
    assert values.std() == pytest.approx(1, rel=0.01)
    assert values[PERIOD:].tolist() == values[:5].tolist()


def test_coo_workloads_are_the_same_distinct_places_in_two_orders():
    ordered, shuffled = small("coo_softmax_sorted").indices, small("coo_softmax_shuffled").indices
    assert np.array_equal(ordered, np.unique(shuffled, axis=0))
    assert not np.array_equal(ordered, shuffled)


def test_zipf_graph_is_skewed():
    problem = aggregate_zipf(Inputs(), nodes=100, edges=100_000)
    assert problem.offsets[[0, -1]].tolist() == [0, 100_000]
    first, second, *_ = sorted(problem.lengths, reverse=True)
    assert first / second == pytest.approx(2, rel=0.1)
    assert problem.bytes_moved == 2 * 100 * 64 * 4 + 8 * (101 + 100_000)


def test_a_sibling_runs_in_every_round_and_is_no_peer():
    ours, peer = scripted("skatter", "", 4, 4, 4), scripted("Peer", "", 8, 8, 8)
    siblings = [scripted("Quick", "", 1, 1, 1), scripted("Slow", "", 400, 400, 400)]
    outcome = harness.race(
        ours, [peer], lambda: 1, 3, lambda call: call(), lambda: None, siblings=siblings
    )
    assert outcome.ratio == 2
    assert [(outcome.speed_of(x), len(x.turns)) for x in outcome.siblings] == [(4, 3), (0.01, 3)]


def test_a_guest_offers_its_spellings_and_times_its_own_turns():
    numpy = guest.Guest(sys.executable, "with_numpy", 1)
    assert (numpy.name, numpy.version) == ("NumPy", np.__version__)
    (take,) = numpy.contenders("gather", Inputs(scale=0.002))
    assert take.spelling == "take"
    assert guest.take_turn(take.call) > 0
    assert numpy.contenders("softmax_heads", Inputs(scale=0.002)) == []


def test_a_seed_draws_the_same_cases_of_every_kind():
    drawn = cases.draw_all(1, 1000)
    assert drawn == cases.draw_all(1, 1000) != cases.draw_all(2, 1000)
    assert all(cases.Case.parse(str(case)) == case for case in drawn)
    backward = {name for name in skatter.__all__ if name.endswith("_backward")}
    assert {case.kind for case in drawn} == {*cases.OPERATIONS, *backward}
    densities = [case.entries / case.slots for case in drawn]
    assert min(densities) < 0.002
    assert max(densities) > 5000


def test_the_sweeps_small_cases_agree_with_numpy():
    compared = 0
    for case in cases.draw_all(1, 1000):
        if max(case.entries, case.slots) * case.width < 10_000:
            x = inputs.Inputs(case)
            peers = [Contender("NumPy", *spelling) for spelling in numpy_calls.spellings(x)]
            compare.check(x, skatter_calls.call(x), peers)
            compared += len(peers)
    assert compared > 150


def test_the_sweep_notices_a_wrong_peer():
    x = inputs.Inputs(cases.Case("segment_reduce", 100, 10, 3))
    ours = skatter_calls.call(x)
    with pytest.raises(MismatchError):
        compare.check(x, ours, [Contender("Peer", "spelling", lambda: ours()[::-1])])


def test_the_sweep_finds_the_size_at_which_a_method_ends():
    found = own_times.jumps(cases.Case("scatter", 3000, 3000, 1))
    assert [(case.entries, size) for case, size, _ in found] == [(2048, "entries")]


def test_the_chart_puts_a_loss_and_a_gain_on_either_side():
    svg = ElementTree.fromstring(chart.draw({"slow": 0.5, "fast": 4}, {"slow": 1, "fast": 2}))
    bars = [x.get("d") for x in svg if x.get("stroke-width") == "12"]
    (one, half), (same, four) = ([float(x.split()[0]) for x in d[1:].split("H")] for d in bars)
    assert one == same
    assert four - one == pytest.approx(2 * (one - half))
    assert one > half


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]))
