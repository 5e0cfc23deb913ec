"""Checks what the build made: the symbols in the kernels, and the generated tests."""

import re
import subprocess
from pathlib import Path

import pytest

import skatter

KERNELS = sorted(Path("runtime/_objs/cpu").glob("*.o"))
PIPELINES = sorted(Path("runtime/_cpu").glob("*.o"))
CPU_ROWS = [row for row in skatter.kernels() if row["device"] == "cpu"]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(library, kinds):
    lines = (line.split() for line in output("nm", "--portability", library).splitlines())
    return {fields[0] for fields in lines if len(fields) > 1 and fields[1] in kinds}


def test_each_family_and_instruction_set_has_an_object():
    expected = {"{family}_{device}_{isa}".format(**row) for row in CPU_ROWS}
    assert {library.name.split(".")[0] for library in KERNELS} == expected


@pytest.mark.parametrize("library", KERNELS + PIPELINES, ids=str)
def test_kernels_have_no_weak_symbol(library):
    # The linker keeps one copy of a weak symbol, which may be for an instruction set not at hand.
    assert symbols(library, "WVu") == set()


@pytest.mark.parametrize("library", KERNELS, ids=str)
def test_kernels_have_their_lambdas_inline(library):
    # One that is called would keep the vectors that it captures in memory.
    assert {name for name in symbols(library, "t") if re.search(r"E\d*_cl[IE]", name)} == set()


@pytest.mark.parametrize("library", KERNELS + PIPELINES, ids=str)
def test_kernels_call_only_what_the_compiler_does(library):
    helpers = {"memcmp", "memcpy", "memmove", "memset", "__divti3", "__stack_chk_fail"}
    pipelines = {f"skatter_halide_{path.stem}" for path in PIPELINES}
    assert symbols(library, "U") - pipelines - {"_GLOBAL_OFFSET_TABLE_"} <= helpers


@pytest.mark.parametrize(
    ("family", "function", "least"),
    [
        # A tile's 4 lines and its end, from the terms and from the results.
        ("fold", r"FoldTiles<.*Sum, float, .*Simd<float, 8ul, 0>, 4, false, false>", 10),
        ("fold", r"NarrowRows<.*Sum, float, .*, 4>::Fold", 2),
        ("dot", r"Dots<float>::RunWith<16, true, true>", 4),
        ("scatter_fold", r"Sum, float, 1>::Rows<.*Simd<float, 8ul, 0>", 6),
        ("softmax", r"::Softmax<float>::Exponentiate", 2),
        ("accumulate", r"ListWalk<float, false, true, long, 1>, .*::Adder<.*Sum", 3),
        ("accumulate_columns", r"ColumnsWalk<float, long>, .*::Adder<.*Sum", 4),
        ("coordinates", r"<long, 3, true>::Survey", 3),
        ("index_range", r"MinMax<long>::Run", 8),
    ],
)
def test_prefetches_survive_the_compiler(family, function, least):
    # GCC takes a function that only prefetches to have no effect, and drops the call.
    (library,) = (x for x in KERNELS if x.name.startswith(f"{family}_cpu_avx2."))
    code = output("objdump", "--disassemble", "--demangle", "--no-show-raw-insn", library)
    bodies = [body for body in code.split("\n\n") if re.search(function, body.partition("\n")[0])]
    assert max(body.count("prefetch") for body in bodies) >= least


def cases(*command):
    for line in output(*command, "--gtest_list_tests").splitlines():
        if re.fullmatch(r"\w+\.", line):
            family = re.sub(r"(?<!^)(?=[A-Z])", "_", line[:-1]).lower()
        elif line.startswith("  "):
            yield f"{family}_{line.strip()}"


def test_each_row_of_the_table_has_a_generated_test():
    generated = {
        case for program in Path("tests/variants").glob("cpu_*") for case in cases(program)
    }
    assert generated == {row["name"] for row in CPU_ROWS}


def test_each_cuda_row_has_a_generated_test():
    # The extension has these rows only where there is a toolkit.
    rows = re.findall(r'Device::kCuda,.*"(\w+)"', Path("tests/emulator/table.cc").read_text())
    assert "fold_sum_float32_cuda_baseline" in rows
    assert set(cases("tests/cuda/cuda_emulated", "--gtest_filter=*_cuda_baseline")) == set(rows)
