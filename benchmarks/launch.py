"""Installs the peers, and hands over to the module that is named first, on their interpreter."""

import os
import sys
from pathlib import Path

from third_party.launch import hand_over, install

# Freed memory stays mapped, so a peer that allocates its result pays no page faults: one heap that
# never shrinks and never uses mmap. It has huge pages throughout, which NumPy alone would ask for.
MALLOC = {"arena_max": 1, "mmap_max": 0, "trim_threshold": 1 << 40, "hugetlb": 1}
# These run as users run their programs.
WITH_DEFAULT_MALLOC = "benchmarks.random_calls.run", "benchmarks.training.run"


def main() -> None:
    python = install(Path(__file__).with_name("environment.yml"))
    if sys.argv[1] == "benchmarks.race":
        os.environ["SKATTER_GUESTS_PYTHON"] = install(Path(__file__).with_name("guests.yml"))
    if sys.argv[1] not in WITH_DEFAULT_MALLOC:
        os.environ["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{k}={v}" for k, v in MALLOC.items())
    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    hand_over(python, ["-m", *sys.argv[1:]])


if __name__ == "__main__":
    main()
