"""Checks what nvcc made of the kernels, which the emulator cannot see."""

import os
import re
import subprocess
from pathlib import Path

import cuobjdump
import pytest

OBJECTS = {
    x.name.removesuffix("_cuda.pic.o"): x for x in Path("runtime/_cuda").glob("*_cuda.pic.o")
}
FAMILIES = sorted(OBJECTS)
PLANTED = Path("tests/machine_code/planted.o")

IMAGES = {
    f"sm_{number}.{'cubin' if kind == 'sm' else 'ptx'}"
    for kind, number in (x.split("_") for x in os.environ["CUDA_ARCHITECTURES"].split(","))
}

# Patterns of the kernels that may use local memory, and why.
MAY_USE_LOCAL_MEMORY = {
    r"^cub::": "they are not ours",
    r"Quotient<long>": "64-bit division is a subroutine, which costs far more than one spill",
}

# Patterns of the kernels that move 16 bytes at a time.
PACKED = {
    # A pack has at most 4 words in a tile, 4 elements in a softmax, and 8 in a fold.
    "copy": ["CopyWord<uint4", "CopyTile<(unsigned int|unsigned long|uint4)>"],
    "gather": ["MoveSlices<.*, uint4>"],
    "softmax": [
        r"ShortSegments<.*, (float, 4|double, 2)>>$",
        r"LongSegments<.*, (float, 4|double, 2)>>$",
    ],
    "fold": [r"FoldRows<(?!\w+<(un)?signed char>).*, [248]>, 1>>$"],
}

FLOAT = r"\.b?f\d\d(x2)?$"
FLOAT_ATOMIC = r"^(atom|red)\..*" + FLOAT
# PTX lets the assembler fuse a product and a sum unless they name a rounding mode.
FUSED_OR_FUSABLE = r"^((fma|mad)(\.\w+)*|(mul|add|sub)(\.ftz|\.sat)*)" + FLOAT
# These are not correctly rounded, or flush subnormals to zero.
APPROXIMATE = r"\.(approx|full|ftz)\b"
FUSED = r"^[FD]FMA"


def sass_of(path, pattern):
    code = {name: found for name, found in cuobjdump.sass(path).items() if re.search(pattern, name)}
    assert code, f"no kernel of {path} matches {pattern}"
    return code


def having(pattern, opcodes):
    return {name for name, found in opcodes.items() if any(re.search(pattern, x) for x in found)}


def with_local_memory(path):
    return {kernel.name for kernel in cuobjdump.kernels(path) if kernel.local_bytes}


def without_wide_accesses(path, pattern):
    code = sass_of(path, pattern)
    return code.keys() - (having(r"^LDG\..*\b128", code) & having(r"^STG\..*\b128", code))


def with_fused_code(path, pattern):
    return having(FUSED, sass_of(path, pattern))


@pytest.mark.parametrize("family", FAMILIES)
def test_architectures(family):
    assert cuobjdump.images(OBJECTS[family]) == IMAGES


@pytest.mark.parametrize("family", FAMILIES)
def test_no_spills_or_stack_frames(family):
    excused = "|".join(MAY_USE_LOCAL_MEMORY)
    assert {x for x in with_local_memory(OBJECTS[family]) if not re.search(excused, x)} == set()


@pytest.mark.parametrize("family", FAMILIES)
def test_no_atomics_on_floats(family):
    assert having(FLOAT_ATOMIC, cuobjdump.ptx(OBJECTS[family])) == set()


@pytest.mark.parametrize(("family", "pattern"), [(f, x) for f in PACKED for x in PACKED[f]])
def test_packed_kernels_load_and_store_128_bits(family, pattern):
    assert without_wide_accesses(OBJECTS[family], pattern) == set()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_ptx_leaves_nothing_to_fuse_and_approximates_nothing(family):
    code = cuobjdump.ptx(OBJECTS[family])
    assert having(FUSED_OR_FUSABLE, code) == set()
    assert having(APPROXIMATE, code) == set()


def test_sums_and_products_are_not_fused():
    # The others that round also divide, and a correctly rounded division is made of FFMA.
    pattern = r"<(Sum|Prod)<(float|double|B?Float16|Complex)"
    assert with_fused_code(OBJECTS["fold"], pattern) == set()


def test_dot_products_are_not_fused():
    assert with_fused_code(OBJECTS["dot"], "DotProducts") == set()


def test_packed_dot_products_load_128_bits():
    code = sass_of(OBJECTS["dot"], r"DotProducts<.*, [248]>")
    assert having(r"^LDG\..*\b128", code) == code.keys()


def test_each_check_finds_its_planted_fault():
    fused = {"Fuses<float>", "Fuses<double>"}
    code = cuobjdump.ptx(PLANTED)
    assert cuobjdump.images(PLANTED) == {"sm_90.cubin", "sm_90.ptx"}
    assert with_local_memory(PLANTED) == {"IndexesAnArray"}
    assert without_wide_accesses(PLANTED, "Clean|Narrowly") == {"LoadsNarrowly", "StoresNarrowly"}
    assert having(FLOAT_ATOMIC, code) == {"AddsAtomically<float>", "AddsAtomically<double>"}
    assert having(FUSED_OR_FUSABLE, code) == fused | {"MayFuse<float>"}
    assert having(APPROXIMATE, code) == {"Approximates"}
    assert with_fused_code(PLANTED, "") == fused


def exported_symbols(path):
    listing = subprocess.check_output(["nm", "--extern-only", "--defined-only", path], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def test_a_host_cannot_be_linked_to_our_copy_of_cub():
    assert any("PtxVersion" in name for name in exported_symbols(OBJECTS["sort"]))
    linked = exported_symbols("runtime/_cuda/kernels.pic.o")
    assert "skatter_cuda_constructors" in linked
    assert [name for name in linked if not name.startswith(("_ZN7skatter", "skatter_"))] == []
