"""Checks what the build made: the symbols in the libraries, and the generated tests."""

import re
import subprocess
from pathlib import Path

import pytest

import skatter

LIBRARIES = sorted(Path("runtime").glob("lib*.a"))
KERNELS = [library for library in LIBRARIES if "_cpu_" in library.name]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(library, kinds):
    lines = (line.split() for line in output("nm", "--portability", library).splitlines())
    return {fields[0] for fields in lines if len(fields) > 1 and fields[1] in kinds}


def test_each_family_and_instruction_set_has_a_library():
    expected = {"lib{family}_{device}_{isa}".format(**row) for row in skatter.kernels()}
    assert {library.name.split(".")[0] for library in KERNELS} == expected


@pytest.mark.parametrize("library", KERNELS, ids=str)
def test_kernels_have_no_weak_symbol(library):
    # The linker keeps one copy of a weak symbol, which may be for an instruction set not at hand.
    assert symbols(library, "WVu") == set()


@pytest.mark.parametrize("library", KERNELS, ids=str)
def test_kernels_call_only_what_the_compiler_does(library):
    helpers = {"memcmp", "memcpy", "memmove", "memset", "__divti3", "__stack_chk_fail"}
    assert symbols(library, "U") - symbols(library, "T") - {"_GLOBAL_OFFSET_TABLE_"} <= helpers


def test_library_needs_no_cpp_runtime():
    needed = set().union(*(symbols(library, "U") for library in LIBRARIES))
    defined = set().union(*(symbols(library, "TDRBWVu") for library in LIBRARIES))
    assert "malloc" in needed
    assert [name for name in needed - defined if name.startswith(("_Z", "__cxa", "__gxx"))] == []


@pytest.mark.parametrize("library", LIBRARIES, ids=str)
def test_no_static_constructors(library):
    assert ".init_array" not in output("objdump", "--section-headers", library)


def test_each_row_of_the_table_has_a_generated_test():
    cases = set()
    for program in Path("tests").glob("cpu_*"):
        for line in output(program, "--gtest_list_tests").splitlines():
            if re.fullmatch(r"\w+\.", line):
                family = re.sub(r"(?<!^)(?=[A-Z])", "_", line[:-1]).lower()
            elif line.startswith("  "):
                cases.add(f"{family}_{line.strip()}")
    assert cases == {row["name"] for row in skatter.kernels()}
