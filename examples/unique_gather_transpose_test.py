"""Runs the C example, in a build where any call of malloc from it or from skatter aborts."""

import subprocess

EXPECTED = """\
distinct: 0 1
inverse: 0 1 0
head 0: 0 1 2 3 8 9 10 11
head 1: 4 5 6 7 12 13 14 15
distinct: 4 2 0
inverse: 0 0 1 0 2 1 1 0
head 0: 32 33 34 35 16 17 18 19 0 1 2 3
head 1: 36 37 38 39 20 21 22 23 4 5 6 7
"""


def test_the_chain_runs_with_no_allocation():
    program = "examples/unique_gather_transpose_without_malloc"
    assert subprocess.check_output([program], text=True) == EXPECTED
