"""Tests the bundle's script on fake steps and fake programs."""

import sys
import time
from functools import partial
from pathlib import Path

import programs
import pytest
import report
import steps
from machine import Gpu
from programs import Exit
from report import Case, State
from steps import Step

PASSED, FAILED, SKIPPED, UNFINISHED = State

# Each case does what its name says, in GoogleTest's words.
FAKE_GTEST = """#!{python}
import os, sys, time
if "--gtest_list_tests" in sys.argv:
    print("A.\\n  ok\\n  fail\\n  ok2\\nB/C.  # TypeParam = int\\n  ok/0  # GetParam() = 1")
    sys.exit()
failed = False
for name in sys.argv[1].partition("=")[2].split(":"):
    print("[ RUN      ]", name, flush=True)
    if failed or "skip" in name:
        print("a.cc:1: Skipped\\nno reason\\n\\n[  SKIPPED ]", name, "(0 ms)")
    elif "fail" in name:
        failed = True
        print("1 is not 2\\n[  FAILED  ]", name + ", where GetParam() = 1 (0 ms)")
    elif "crash" in name:
        os.kill(os.getpid(), 9)
    elif "hang" in name:
        time.sleep(600)
    else:
        print("[       OK ]", name, "(0 ms)")
print("[  SKIPPED ] 1 test, listed below:")
sys.exit(failed)
"""

FAKE_PYTEST = """
import os, pytest
@pytest.fixture
def untidy():
    yield
    raise OSError("left over")
@pytest.mark.parametrize("text", ["a b"])
def test_ok(text): pass
def test_skip(): pytest.skip("no CuPy")
def test_teardown(untidy): pass
def test_crash(): os.kill(os.getpid(), 9)
def test_last(): pass
"""


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def program(tmp_path, monkeypatch):
    path = script(tmp_path / "program", FAKE_GTEST.format(python=sys.executable))
    monkeypatch.setattr(steps, "PROGRAM", path)
    return path


def soon(seconds=60):
    return time.monotonic() + seconds


def fake(name, *cases):
    return Step(name, 1, lambda _: (list(cases), ""))


def run(*some, has_gpu=True, jobs=2):
    return list(steps.run_steps(some, 60, jobs, Gpu("a model", 80 << 30) if has_gpu else None))


@pytest.mark.parametrize(
    ("cases", "has_gpu", "verdict", "is_fine"),
    [
        ([(PASSED, "")], True, "passed", True),
        ([(PASSED, ""), (SKIPPED, "only for the CPU: its threads")], True, "passed", True),
        ([(PASSED, ""), (SKIPPED, "no CuPy")], True, "PARTLY SKIPPED", False),
        ([(SKIPPED, "no GPU")], False, "skipped", True),
        ([(SKIPPED, "no GPU")], True, "SKIPPED", False),
        ([(PASSED, ""), (UNFINISHED, "")], True, "OUT OF TIME", False),
        ([(PASSED, ""), (UNFINISHED, ""), (FAILED, "")], True, "FAILED", False),
        ([], False, "FAILED", False),
    ],
)
def test_verdicts(cases, has_gpu, verdict, is_fine):
    (result,) = run(fake("step", *(Case("case", *case) for case in cases)), has_gpu=has_gpu)
    assert (result.verdict, result.is_fine) == (verdict, is_fine)


def test_the_report_goes_on_after_failures_and_shows_them():
    long = "\n".join(f"line {i}" for i in range(1000))
    results = run(
        Step("broken", 1, lambda _: 1 / 0),
        fake("many", *(Case(f"case{i}", FAILED, long) for i in range(12)), Case("x", PASSED)),
        fake("absent", Case("a", SKIPPED, "no CuPy"), Case("b", SKIPPED, "no CuPy")),
        Step("last", 1, lambda _: ([Case("a", PASSED)], "| a table |")),
    )
    text = report.render({"GPU": "a model"}, results)
    for part in [
        "- GPU: a model",
        "ZeroDivisionError",
        "    line 29\n    [940 lines left out]\n    line 970",
        "Also: case10 (failed), case11 (failed).",
        "Skipped 2, UNEXPECTEDLY: no CuPy",
        "| a table |",
        "| many | FAILED | 1 | 12 | 0 | 0 |",
        "| last | passed | 1 | 0 | 0 | 0 |",
    ]:
        assert part in text


def test_steps_share_the_time_and_inherit_what_is_left(monkeypatch):
    clock, limits = [0], []
    monkeypatch.setattr(steps.time, "monotonic", lambda: clock[0])

    def take(fraction, context):
        limits.append(context.deadline - clock[0])
        clock[0] += fraction * limits[-1]
        return [], ""

    run(
        Step("a", 1, partial(take, 1)),
        Step("b", 1, partial(take, 0)),
        Step("c", 2, partial(take, 1)),
    )
    assert limits == pytest.approx([15, 15, 45])
    run(Step("alone", 1, partial(take, 1)))
    assert limits[-1] == pytest.approx(60)


def test_cases_that_run_together_fit_in_the_gpu(monkeypatch):
    needs = {f"small{i}": 1 for i in range(16)} | {"large": 12, "larger": 20, "starved": 90}
    jobs_of = {}

    def run_in_shards(run_cases, names, jobs):
        share = run_cases.__self__.device_bytes
        assert jobs == 1 or jobs * (share + steps.CONTEXT_BYTES) <= 80 << 30
        for name in names:
            jobs_of[name] = jobs
            if share is not None and needs[name] << 30 > share:
                yield Case(name, FAILED, f"C++ exception: the case {steps.OVER_ITS_SHARE}")
            else:
                yield Case(name, *((FAILED, "out of memory") if needs[name] > 80 else (PASSED,)))

    monkeypatch.setattr(programs.GoogleTest, "names", lambda *_: list(needs))
    monkeypatch.setattr(steps, "run_in_shards", lambda *arguments: list(run_in_shards(*arguments)))
    (result,) = run(Step("operations", 1, partial(steps.gtest, "*")), jobs=16)
    assert [jobs_of[name] for name in ("small0", "large", "larger", "starved")] == [16, 4, 1, 1]
    assert sorted(case.name for case in result.cases) == sorted(needs)
    assert [case.name for case in result.having(FAILED)] == ["starved"]


def test_the_program_is_told_its_share(tmp_path):
    path = script(tmp_path / "program", "#!/bin/sh\necho $SKATTER_TEST_DEVICE_BYTES\n")
    assert programs.GoogleTest(path, soon(), device_bytes=123).run(["a"]).output == "123\n"


def test_gtest_cases_after_a_failure_or_a_crash_still_run(program):
    gtest = programs.GoogleTest(program, soon())
    assert gtest.names("*") == ["A.ok", "A.fail", "A.ok2", "B/C.ok/0"]
    cases = programs.run_in_shards(gtest.run, ["fail", "ok", "crash", "skip", "ok2"], 1)
    assert [(case.name, case.state, case.text.strip()) for case in cases] == [
        ("fail", FAILED, "1 is not 2"),
        ("ok", PASSED, ""),
        ("crash", FAILED, "[killed by signal 9 (Killed)]"),
        ("skip", SKIPPED, "no reason"),
        ("ok2", PASSED, ""),
    ]


def test_a_hang_is_stopped_and_costs_only_its_shard(program):
    def run_shard(names):
        return programs.GoogleTest(program, soon(3 if "hang" in names else 60)).run(names)

    cases = programs.run_in_shards(run_shard, ["hang", "ok", "ok2", "ok3"], 2)
    states = {case.name: case.state for case in cases}
    assert (states["hang"], states["ok2"]) == (UNFINISHED, UNFINISHED)
    assert (states["ok"], states["ok3"]) == (PASSED, PASSED)


@pytest.mark.parametrize("status", [0, 127])
def test_a_program_that_runs_nothing_fails(status):
    cases = programs.run_in_shards(lambda _: Exit(status, "no libgtest"), ["a"], 4)
    assert [case.state for case in cases] == [FAILED, UNFINISHED]
    assert "no libgtest" in cases[0].text


def test_pytest_cases_are_read_like_gtest_cases(tmp_path, monkeypatch):
    (tmp_path / "fake_test.py").write_text(FAKE_PYTEST)
    monkeypatch.setenv("PYTHONPATH", str(Path(programs.__file__).parent))
    monkeypatch.setattr(programs, "ROOT", tmp_path)
    runner = programs.Pytest(soon())
    cases = programs.run_in_shards(runner.run, runner.names("fake_test.py"), 1)
    assert [case.state for case in cases] == [PASSED, SKIPPED, FAILED, FAILED, PASSED]
    assert (cases[0].name, cases[1].text) == ("fake_test.py::test_ok[a b]", "no CuPy")
    assert "left over" in cases[2].text


@pytest.mark.parametrize(
    ("sanitizer", "verdict", "text"),
    [
        (None, "skipped", "not installed"),
        ("echo '========= Error: Device not supported.'; exit 1", "skipped", "gVisor"),
        ("echo '========= ERROR SUMMARY: 0 errors'", "FAILED", "0 errors"),
        ('shift 4; "$@"; echo "========= Invalid write"; exit 1', "FAILED", "Invalid write"),
        ('shift 4; "$@"', "passed", "| memcheck | passed | 1 |"),
    ],
    ids=["missing", "refuses", "runs nothing", "finds a fault", "finds none"],
)
def test_the_sanitizer(program, tmp_path, monkeypatch, sanitizer, verdict, text):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setattr(programs.GoogleTest, "names", lambda *_: ["ok"])
    if sanitizer:
        script(tmp_path / "compute-sanitizer", f"#!/bin/sh\n{sanitizer}\n")
    (result,) = run(Step("memcheck", 1, partial(steps.sanitize, "memcheck")))
    assert result.verdict == verdict
    assert text in report.render({}, [result])


def test_the_benchmarks_rows_survive_its_time_limit():
    table = "| Workload | ms |\n| -------- | -- |\n| gather   | 1  |"
    notes = "unique: FAILED. MismatchError: no\nfile: skipped. It needs --graph."
    cases, appendix = steps.read_benchmark(Exit(None, f"A model.\n\n{table}\n{notes}\n"))
    assert [(case.name, case.state) for case in cases] == [
        ("gather", PASSED),
        ("unique", FAILED),
        ("file", SKIPPED),
        ("The benchmark", UNFINISHED),
    ]
    assert appendix.startswith(f"{table}\n\n- A model.")
