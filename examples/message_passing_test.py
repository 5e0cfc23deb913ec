"""Runs the example as a user does."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path("examples/message_passing").absolute()
ISAS = {"x86_64": ["baseline", "avx2", "avx512"], "aarch64": ["neon"]}[platform.machine()]

# Node 1 hears from all, which takes several blocks of the fold. There are enough other edges to be
# worth splitting between threads, and some nodes have none.
NODES = 3000
ENTRIES = [(1, j) for j in range(1, NODES + 1)] + [
    (i, i * k % NODES + 1) for i in range(2, NODES + 1) for k in range(i % 23)
]


def run(*arguments, **environment):
    command = [PROGRAM, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def report(path, **environment):
    result = run(path, **environment)
    assert result.returncode == 0, result.stderr
    table, _ = result.stdout.split("\n\n")
    return dict(line.split(maxsplit=1) for line in table.splitlines())


def write(path, entries, nodes=NODES):
    header = f"%%MatrixMarket matrix coordinate pattern general\n{nodes} {nodes} {len(entries)}\n"
    path.write_text(header + "".join(f"{i} {j}\n" for i, j in entries))
    return path


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return write(tmp_path_factory.mktemp("graph") / "graph.mtx", ENTRIES)


@pytest.fixture(scope="module")
def checksum(graph):
    return report(graph)["checksum"]


@pytest.mark.parametrize("threads", ["1", "2", "7"])
@pytest.mark.parametrize("isa", ISAS)
def test_checksum_is_the_same_everywhere(graph, checksum, isa, threads):
    printed = report(graph, SKATTER_ISA=isa, SKATTER_NUM_THREADS=threads)
    if printed["isa"] != isa:
        pytest.skip(f"this CPU lacks {isa}")
    assert (printed["threads"], printed["checksum"]) == (threads, checksum)


def test_checksum_follows_the_graph_and_not_the_order_of_the_file(checksum, tmp_path):
    assert report(write(tmp_path / "reversed.mtx", ENTRIES[::-1]))["checksum"] == checksum
    assert report(write(tmp_path / "one_less.mtx", ENTRIES[1:]))["checksum"] != checksum


def test_relative_path_is_from_the_users_folder(graph):
    printed = report(graph.name, BUILD_WORKING_DIRECTORY=str(graph.parent))
    assert printed["graph"] == f"{NODES} nodes, {len(ENTRIES)} edges, largest in-degree {NODES}"


@pytest.mark.parametrize("nodes", [0, 2])
def test_graph_may_have_no_edges(nodes, tmp_path):
    printed = report(write(tmp_path / "empty.mtx", [], nodes))
    assert printed["graph"].startswith(f"{nodes} nodes, 0 edges")


def test_bad_file_gets_its_line_and_a_failure(tmp_path):
    path = write(tmp_path / "bad.mtx", [(1, 1), (3, 1)], nodes=2)
    result = run(path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"{path}:4: row '3' is not an integer from 1 to 2\n"


def test_usage():
    asked, mistaken = run("--help"), run("--rounds")
    assert (asked.returncode, mistaken.returncode) == (0, 1)
    assert asked.stdout.startswith("usage:")
    assert mistaken.stderr == asked.stdout


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]))
