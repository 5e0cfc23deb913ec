"""A user's machine: one that has neither the checkout nor skatter's tools."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
OWN_TOOLS = Path(sys.prefix)
CACHE = OWN_TOOLS.parent
DIST = Path("dist.tar.gz").resolve()

# In a mount namespace, covers the checkout and the cache, but for the user's own tools.
HIDE = """
set -e
mount --bind "$3" "$4"
mount -t tmpfs hidden "$1"
mount -t tmpfs hidden "$2"
mkdir "$3"
mount --bind "$4" "$3"
shift 4
exec "$@"
"""

# The rule sets that Bazel 7 has built in, yet would download.
RULE_SETS = {
    "rules_cc": ("cc/defs.bzl", ["cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite"]),
    "rules_python": ("python/defs.bzl", ["py_binary", "py_library", "py_runtime", "py_test"]),
    "bazel_skylib": ("bzl_library.bzl", ["bzl_library"]),
}
# Those that Bazel 7's own module depends on. A C program uses only two.
BUILT_IN_MODULES = [
    "apple_support",
    "buildozer",
    "platforms",
    "protobuf",
    "rules_cc",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "zlib",
]


class User:
    """Runs shell commands in a folder."""

    checkout = CHECKOUT
    cache = CACHE

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "work"
        self.aside = folder / "aside"
        self.folder.mkdir()
        (self.aside / "tools").mkdir(parents=True)
        from_bazel = ("BUILD_", "PYTHON", "RUNFILES", "JAVA_RUNFILES")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(from_bazel)}
        self.environment |= {
            "JAVA_HOME": f"{OWN_TOOLS}/lib/jvm",
            "PATH": f"{self.aside}:{OWN_TOOLS}/bin:{os.environ['PATH']}",
            "SKATTER_CACHE": str(CACHE),
        }

    def run(self, script: str, *, hide: bool = True, status: int = 0) -> str:
        command = ["bash", "-euc", script]
        if hide:
            unshare = ["unshare", "--map-root-user", "--mount"]
            if subprocess.run([*unshare, "true"]).returncode != 0:
                pytest.skip("this machine allows no mount namespace to hide the checkout in")
            places = map(str, [CHECKOUT, CACHE, OWN_TOOLS, self.aside / "tools"])
            command = [*unshare, "sh", "-c", HIDE, "hide", *places, *command]
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def copy(self, path: str) -> None:
        """Takes a file, or a folder's files, from the checkout."""
        source = CHECKOUT / path
        for file in source.iterdir() if source.is_dir() else [source]:
            shutil.copy(file, self.folder)

    def clone(self, name: str) -> None:
        """Makes a git repository of the checkout as it stands."""
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for file in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")[:-1]:
            if (CHECKOUT / file).exists():
                (self.folder / name / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(CHECKOUT / file, self.folder / name / file)
        commit = "git -c user.name=test -c user.email=test commit -qm test"
        self.run(f"cd {name}; git init -q; git add .; {commit}", hide=False)

    def unpack(self, archive: Path = DIST) -> Path:
        """Unpacks a release archive as the folder skatter."""
        with tarfile.open(archive) as files:
            files.extractall(self.aside, filter="data")
        (top,) = self.aside.glob("skatter-*")
        return top.rename(self.folder / "skatter")

    def follow(self, heading: str, *, hide: bool = True) -> str:
        """Saves the files of a section of docs/embedding.md, and then runs its commands."""
        page = (CHECKOUT / "docs/embedding.md").read_text()
        (section,) = re.findall(rf"^##+ {heading}\n(.*?)(?=^##|\Z)", page, re.M | re.S)
        script = ""
        for language, text in re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S):
            if language == "sh":
                script += text
            else:
                (self.folder / text.split()[1]).write_text(text)
        return self.run(script, hide=hide)

    def download(self) -> None:
        shutil.copy(DIST, self.folder / "dist.tar.gz")

    def install_bazel(self, *options: str, bzlmod: bool = False) -> None:
        """Puts a `bazel` on PATH that needs no network and leaves no server."""
        lines = [f"build {option}" for option in options]
        for name, (file, rules) in RULE_SETS.items():
            path = self.aside / name / file
            path.parent.mkdir(parents=True)
            body = "pass" if name == "bazel_skylib" else "native.{0}(**kwargs)"
            path.write_text("".join(f"def {{0}}(**kwargs):\n    {body}\n".format(x) for x in rules))
            (path.parent / "BUILD").touch()
            (self.aside / name / "WORKSPACE").touch()
        if bzlmod:
            lines.append(
                f"common --enable_bzlmod --noenable_workspace --registry=file://{self.aside}"
            )
            lines += [f"common --override_module={x}={self._module(x)}" for x in BUILT_IN_MODULES]
        else:
            lines.append("common --noenable_bzlmod")
            lines += [f"common --override_repository={x}={self.aside / x}" for x in RULE_SETS]
        (self.aside / "bazelrc").write_text("\n".join(lines))
        startup = f"--batch --bazelrc={self.aside}/bazelrc --output_base={self.aside}/output"
        (self.aside / "bazel").write_text(f'#!/bin/sh\nexec {OWN_TOOLS}/bin/bazel {startup} "$@"')
        (self.aside / "bazel").chmod(0o755)

    def _module(self, name: str) -> Path:
        folder = self.aside / name
        if name == "platforms":  # Bazel carries the real one.
            with zipfile.ZipFile(OWN_TOOLS / "bin/bazel-real") as bazel:
                bazel.extractall(self.aside, [x for x in bazel.namelist() if x.startswith(name)])
        folder.mkdir(exist_ok=True)
        host = 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
        text = f'module(name = "{name}")\n{host if name == "platforms" else ""}'
        (folder / "MODULE.bazel").write_text(text)
        return folder


@pytest.fixture
def user(tmp_path: Path) -> User:
    return User(tmp_path)
