"""Runs test programs in shards, so that a crash or a failure costs only its own case."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from report import Case, State

ROOT = Path(__file__).absolute().parent

_STARTED = re.compile(r"\[ RUN      \] (.+)")
_ENDED = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ")
_STATES = {"OK": State.PASSED, "FAILED": State.FAILED, "SKIPPED": State.SKIPPED}


@dataclass(frozen=True)
class Exit:
    status: int | None  # None if time ran out.
    output: str

    def __str__(self) -> str:
        if self.status is None:
            return "stopped at the time limit"
        if self.status < 0:
            return f"killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exit status {self.status}"

    def fault(self, name: str, output: str) -> Case:
        state = State.UNFINISHED if self.status is None else State.FAILED
        return Case(name, state, f"{output}\n[{self}]")


def execute(command: Sequence[str], environment: Mapping[str, str], deadline: float) -> Exit:
    """Runs `command` until `deadline` on the monotonic clock, then ends it and its children."""
    # Unlike a pipe, a file does not wait for every process that has inherited it.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # It may be stuck in the driver.
                process.wait(1)
        output.seek(0)
        return Exit(status, output.read())


def _search_path(variable: str, *folders: Path) -> dict[str, str]:
    return {variable: ":".join(filter(None, [*map(str, folders), os.environ.get(variable)]))}


def python_environment() -> dict[str, str]:
    return {
        **_search_path("PYTHONPATH", ROOT / "python", ROOT),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONFAULTHANDLER": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Or JAX would take most of the GPU's memory.
    }


def read_cases(ending: Exit) -> list[Case]:
    """Reads GoogleTest's progress lines, up to the first case that fails or does not end."""
    cases: list[Case] = []
    name = None
    lines: list[str] = []
    for line in ending.output.splitlines():
        if started := _STARTED.search(line):
            name, lines = started[1], []
        elif name and (ended := _ENDED.search(line)):
            state = _STATES[ended[1]]
            text = "\n".join(lines).strip()
            if state is State.SKIPPED:  # The reason follows a line that gives the place.
                text = " ".join(text.rpartition(": Skipped\n")[2].split())
            cases.append(Case(name, state, text))
            if state is State.FAILED:
                return cases
            name = None
        else:
            lines.append(line)
    return [*cases, ending.fault(name, "\n".join(lines))] if name else cases


# Runs the named cases in one process, which prints GoogleTest's progress lines.
Runner = Callable[[Sequence[str]], Exit]


def _run_shard(run: Runner, names: Sequence[str]) -> list[Case]:
    """Takes a new process after each failure, since a kernel's fault spoils CUDA in the old one."""
    cases: list[Case] = []
    while names:
        ending = run(names)
        found = read_cases(ending)
        seen = {case.name for case in found}
        left = [name for name in names if name not in seen]
        is_stuck = len(left) == len(names)
        is_explained = bool(found) and found[-1].state in (State.FAILED, State.UNFINISHED)
        cases += found
        # This is how a sanitizer's findings show, or a crash before or after the cases.
        if is_stuck or (ending.status != 0 and not is_explained):
            lines = ending.output.splitlines()
            rest = (line for line in lines if not _STARTED.match(line) and not _ENDED.match(line))
            cases.append(ending.fault(f"The process that began with {names[0]}", "\n".join(rest)))
        if is_stuck or ending.status is None:
            return cases + [Case(name, State.UNFINISHED) for name in left]
        names = left
    return cases


def run_in_shards(run: Runner, names: Sequence[str], jobs: int) -> list[Case]:
    with ThreadPoolExecutor(jobs) as pool:
        shards = pool.map(partial(_run_shard, run), (names[i::jobs] for i in range(jobs)))
        return [case for shard in shards for case in shard]


def _listed(listing: Exit, names: list[str]) -> list[str]:
    if listing.status != 0 or not names:
        raise RuntimeError(f"no cases were listed ({listing}):\n{listing.output}")
    return names


@dataclass(frozen=True)
class GoogleTest:
    program: Path
    deadline: float
    wrapper: Sequence[str] = ()
    hides_gpus: bool = False
    device_bytes: int | None = None  # The most that each process may allocate.

    def _execute(self, command: Sequence[str]) -> Exit:
        environment = _search_path("LD_LIBRARY_PATH", ROOT / "lib")
        if self.hides_gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        if self.device_bytes is not None:
            environment["SKATTER_TEST_DEVICE_BYTES"] = str(self.device_bytes)
        return execute(command, environment, self.deadline)

    def names(self, patterns: str) -> list[str]:
        command = [str(self.program), "--gtest_list_tests", f"--gtest_filter={patterns}"]
        listing = self._execute(command)
        names, suite = [], ""
        for indent, word in re.findall(r"^( *)(\S+)", listing.output, re.MULTILINE):
            if indent:
                names.append(suite + word)
            else:
                suite = word
        return _listed(listing, names)

    def run(self, names: Sequence[str]) -> Exit:
        options = [f"--gtest_filter={':'.join(names)}", "--gtest_fail_fast", "--gtest_color=no"]
        command = [*self.wrapper, str(self.program), *options]
        return self._execute(command)


@dataclass(frozen=True)
class Pytest:
    deadline: float

    def _execute(self, *arguments: str) -> Exit:
        options = ["-q", "-p", "no:cacheprovider", "-c", os.devnull, f"--rootdir={ROOT}"]
        # The host's own plugins take seconds to load, and may reorder or rerun cases.
        environment = {**python_environment(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", *options, *arguments]
        return execute(command, environment, self.deadline)

    def names(self, *selection: str) -> list[str]:
        listing = self._execute("--collect-only", *selection)
        return _listed(listing, re.findall(r"^\S+\.py::.+", listing.output, re.MULTILINE))

    def run(self, names: Sequence[str]) -> Exit:
        return self._execute("--exitfirst", "-p", "pytest_progress", *names)
