"""Holds the release archive to what a host program may count on."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
import surface

import skatter

RECORDED = [
    line for line in Path("tests/release/abi.txt").read_text().splitlines() if line[0] != "#"
]
FUNCTIONS = {line.split()[1] for line in RECORDED if line.startswith("function ")}


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(library, *options):
    listing = output(os.environ["NM"], "--portability", *options, library)
    lines = (line.split() for line in listing.splitlines())
    return {fields[0] for fields in lines if len(fields) > 1}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open("dist.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


@pytest.fixture(params=["skatter", "skatter_cuda"])
def library(root, request):
    path = root / f"lib/lib{request.param}.a"
    if request.param == "skatter_cuda" and not path.exists():
        pytest.skip("this build has no CUDA")
    return path


def test_it_has_the_headers_packages_and_licences(root):
    assert {str(path.relative_to(root)) for path in root.rglob("*")} >= {
        "BUILD.bazel",
        "include/dlpack/dlpack.h",
        "include/skatter.h",
        "include/skatter.hpp",
        "include/skatter/core.hpp",
        "lib/cmake/skatter/skatterConfig.cmake",
        "lib/libskatter.a",
        "lib/pkgconfig/skatter.pc",
        "licenses/LICENSE",
        "licenses/NOTICE",
    }


def test_all_agree_on_the_version(root):
    # Python asks the C ABI.
    assert root.name == f"skatter-{skatter.__version__}"
    for file in ["lib/pkgconfig/skatter.pc", "lib/cmake/skatter/skatterConfigVersion.cmake"]:
        assert re.findall(r"\d+\.\d+\.\d+", (root / file).read_text()) == [skatter.__version__]


def test_nothing_that_was_released_has_changed(root):
    assert sorted(set(RECORDED) - set(surface.describe(root / "include"))) == []


def test_all_that_is_new_is_recorded(root):
    new = [line for line in surface.describe(root / "include") if line not in RECORDED]
    assert not new, "\n".join(["tests/release/abi.txt lacks:", *new])


def test_only_the_c_abi_is_exported(library):
    between_members = {"skatter_cuda_table", "skatter_cuda_constructors"}
    assert symbols(library, "--extern-only", "--defined-only") - between_members == FUNCTIONS


def test_no_section_can_be_swapped_for_a_hosts_copy(library):
    assert "COMDAT" not in output("readelf", "--section-groups", library)


def test_no_reference_to_the_cxx_library_is_weak(library):
    # It would stay null beside a static libstdc++.
    assert re.findall(r" w (_Z\S+)", output(os.environ["NM"], library)) == []


def test_no_static_constructors(library):
    sections = output("readelf", "--section-headers", "--wide", library)
    assert ".text" in sections
    assert not re.findall(r"init_array|\.ctors", sections, re.I)


def test_the_cpu_library_makes_a_shared_one_with_libc_alone(root, tmp_path):
    whole = ["-Wl,--whole-archive", root / "lib/libskatter.a", "-Wl,--no-whole-archive"]
    strict = ["-Wl,--no-undefined", "-Wl,-z,text", "-Wl,--fatal-warnings"]
    output(os.environ["CC"], "-shared", "-o", tmp_path / "all.so", *whole, "-pthread", *strict)
    assert symbols(tmp_path / "all.so", "--dynamic", "--defined-only") >= FUNCTIONS


def test_it_needs_no_abseil_halide_or_highway(library):
    needed = symbols(library, "--undefined-only")
    assert "malloc" in needed
    assert [name for name in needed if re.search("absl|halide|hwy", name, re.I)] == []
