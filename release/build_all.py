"""Builds and checks all the files of a release. It publishes nothing.

The wheels and archives are built from the sdist, which shows that it is complete.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CHECKOUT = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
ARCHITECTURES = sorted({platform.machine(), "aarch64"}, reverse=True)
PYTHONS = ["3.10", "3.11", "3.12"]  # The last one's wheel serves every later Python too.
GLIBC = 28

# With CC, the files would need the builder's glibc.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not re.fullmatch("PYTHON.*|RUNFILES.*|CC", k)}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nThis failed: {' '.join(map(str, command))}")
    return result.stdout.strip()


def build_sdist(folder: Path) -> Path:
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", CHECKOUT, "--outdir", folder)
    (sdist,) = folder.iterdir()
    return sdist


def interpreter(version: str, scratch: Path) -> Path:
    file = scratch / "python.yml"
    file.write_text(
        "name: skatter-python\nchannels: [conda-forge, nodefaults]\n"
        f"dependencies: [python={version}, python-build]\n"
    )
    return Path(run(CHECKOUT / "bazelw", "--install", file), "bin/python")


def build_wheel(python: Path, source: Path, architecture: str, folder: Path) -> None:
    setting = f"--config-setting=architecture={architecture}"
    run(python, "-m", "build", "--wheel", "--no-isolation", setting, source, "--outdir", folder)


def build_archive(source: Path, architecture: str, folder: Path) -> None:
    options = [] if architecture == platform.machine() else [f"--config={architecture}"]
    if os.environ.get("SKATTER_CUDA") == "0":
        options.append("--//:devices=cpu")
    bazel = "./bazelw", "--batch", f"--output_base={source.parent}/output"
    run(*bazel, "build", *options, "//:dist", cwd=source)
    name = f"{source.name}-linux-{architecture}.tar.gz"
    shutil.copyfile(source / "bazel-bin/dist.tar.gz", folder / name)


def audit(wheel: Path) -> None:
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    tag = re.search(r'platform tag: "manylinux_2_(\d+)_(\w+)"', report)
    if not tag or int(tag[1]) > GLIBC or not wheel.stem.endswith(tag[2]):
        sys.exit(f"{wheel.name} is not as portable as its name says: {report}")


def main() -> None:
    parser = argparse.ArgumentParser("./bazelw run //release --", description=__doc__)
    parser.add_argument("folder", nargs="?", default="dist", help="a new or empty one")
    parser.add_argument("--architecture", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES)
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    arguments = parser.parse_args()
    folder = Path(os.environ["BUILD_WORKING_DIRECTORY"], arguments.folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.error(f"{folder} is not an empty folder, and old files must not join a release")

    for_pypi, archives = folder / "pypi", folder / "archives"
    archives.mkdir(parents=True)
    sdist = build_sdist(for_pypi)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with tarfile.open(sdist) as files:
            files.extractall(scratch, filter="data")
        (source,) = scratch.iterdir()
        for architecture in arguments.architecture:
            for version in arguments.python:
                build_wheel(interpreter(version, scratch), source, architecture, for_pypi)
            build_archive(source, architecture, archives)

    for wheel in for_pypi.glob("*.whl"):
        audit(wheel)
    run(sys.executable, "-m", "twine", "check", "--strict", *for_pypi.iterdir())
    print(*sorted(folder.glob("*/*")), sep="\n")


if __name__ == "__main__":
    main()
