"""Installs the peers, and hands over to race.py on their interpreter."""

import os
import subprocess
import sys
from pathlib import Path

# Freed memory stays mapped, so a peer that allocates its result pays no page faults: one heap that
# never shrinks and never uses mmap. It has huge pages throughout, which NumPy alone would ask for.
MALLOC = {"arena_max": 1, "mmap_max": 0, "trim_threshold": 1 << 40, "hugetlb": 1}


def main() -> None:
    bazelw = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "bazelw")
    peers = Path(__file__).with_name("environment.yml")
    install = subprocess.run([bazelw, "--install", peers], stdout=subprocess.PIPE, text=True)
    if install.returncode:
        sys.exit(install.returncode)

    os.environ["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{k}={v}" for k, v in MALLOC.items())
    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    python = f"{install.stdout.strip()}/bin/python"
    # Bazel's PYTHONPATH carries over. -P and -s leave out this folder and the user's own packages.
    os.execv(python, [python, "-P", "-s", "-m", "benchmarks.race", *sys.argv[1:]])


if __name__ == "__main__":
    main()
