"""Compiler options."""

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
    # A prefetch for a write then takes the line from other cores, instead of sharing it with them.
    # The x86-64 processors that lack this instruction ignore it.
    "-mprfchw",
]

# Intel's cores from Skylake to Cascade Lake decode a loop afresh on every turn if one of its jumps
# touches a 32-byte boundary. A short loop then takes up to twice as long, by the luck of the link.
GCC_COPTS = ["-Wa,-mbranches-within-32B-boundaries"]

KERNEL_COPTS = LIBRARY_COPTS + [
    # In debug builds too: a function left out of line would be a weak symbol, and the linker could
    # hand a baseline caller its AVX-512 copy.
    "-O2",
    # A fused multiply-add would give other bits than the baseline's.
    "-ffp-contract=off",
    "-DHWY_COMPILE_ONLY_STATIC",
    # The x86-64 levels leave AES out, and without this Highway would settle for SSSE3.
    "-DHWY_DISABLE_PCLMUL_AES",
]
