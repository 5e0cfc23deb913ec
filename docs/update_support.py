"""Copies the support table that Bazel has rendered from the matrix into the checkout."""

import os
import shutil
import sys
from pathlib import Path

shutil.copyfile(sys.argv[1], Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "docs/support.md"))
