"""Runs pytest as a Bazel test, and reports each case in Bazel's JUnit file."""

import os
import subprocess
import sys

import pytest


def path_of(library: str) -> str:
    command = [os.environ["CC"], f"-print-file-name={library}"]
    return subprocess.check_output(command, text=True).strip()


if __name__ == "__main__":
    # Bazel's own shell scripts would inherit LD_PRELOAD, and bash crashes on TSan's library.
    if names := os.environ.pop("TEST_PRELOAD", "").split():
        libraries = " ".join(map(path_of, names))
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": libraries})
    report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
    sys.exit(pytest.main([report, "-p", "no:cacheprovider", "-W", "error", *sys.argv[1:]]))
