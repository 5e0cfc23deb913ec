"""The compiler options of every architecture. runtime/cpu/platform has the others."""

WARNINGS = ["-Wall", "-Wextra", "-Wshadow"]

# For all that goes into the library, which needs no C++ runtime and shows only its C ABI.
LIBRARY_COPTS = WARNINGS + [
    "-std=c++20",
    "-fdata-sections",
    "-ffunction-sections",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fvisibility=hidden",
    # A fused multiply-add would give other bits than an instruction set that has none.
    "-ffp-contract=off",
]

KERNEL_COPTS = LIBRARY_COPTS + [
    # In debug builds too: a function left out of line would be a weak symbol, and the linker could
    # hand a baseline caller its AVX-512 copy.
    "-O2",
    "-DHWY_COMPILE_ONLY_STATIC",
]
