"""Runs pytest as a Bazel test, and reports each case in Bazel's JUnit file."""

import os
import sys

import pytest

if __name__ == "__main__":
    report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
    sys.exit(pytest.main([report, "-p", "no:cacheprovider", "-W", "error", *sys.argv[1:]]))
