"""Each processor architecture's compiler options and instruction sets.

The folder of the same name has its code.
"""

def _isa(copts, highway, halide):
    """`highway` and `halide` are each library's name for the target that `copts` select."""
    return struct(copts = copts, highway = highway, halide = halide)

# The keys are Bazel's names. Instruction sets go from least to most capable, and a look-up takes the
# last one that the machine has.
ARCHITECTURES = {
    "x86_64": struct(
        isas = {
            "baseline": _isa([], None, "x86-64-linux"),
            "avx2": _isa(["-march=x86-64-v3"], "HWY_AVX2", "x86-64-linux-avx2"),
            "avx512": _isa(["-march=x86-64-v4"], "HWY_AVX3", "x86-64-linux-avx512_skylake"),
        },
        copts = [
            # The x86-64 levels leave AES out, and without this Highway would settle for SSSE3.
            "-DHWY_DISABLE_PCLMUL_AES",
            # A prefetch for a write then takes the line from other cores, instead of sharing it with
            # them. The processors that lack this instruction ignore it.
            "-mprfchw",
        ],
        # Intel's cores from Skylake to Cascade Lake decode a loop afresh on every turn if one of its
        # jumps touches a 32-byte boundary. A short loop then takes up to twice as long, by the luck
        # of the link.
        gcc_copts = ["-Wa,-mbranches-within-32B-boundaries"],
    ),
    "aarch64": struct(
        # With SVE, a vector's length would not be a constant.
        isas = {"neon": _isa(["-march=armv8-a"], "HWY_NEON_WITHOUT_AES", "arm-64-linux")},
        # Atomics would otherwise call into libgcc, which brings a static constructor.
        copts = ["-mno-outline-atomics"],
        # GCC would note each use of a calling convention that changed in its release 10.
        gcc_copts = ["-Wno-psabi"],
    ),
}

def by_architecture(value_of):
    """Returns a select() of value_of(name) for the architecture that is being built for."""
    return select(
        {Label("@platforms//cpu:" + name): value_of(name) for name in ARCHITECTURES},
        no_match_error = "skatter builds for {} only.".format(" and ".join(ARCHITECTURES)),
    )

ARCHITECTURE_ATTRS = {
    "_cpus": attr.label_list(default = ["@platforms//cpu:" + name for name in ARCHITECTURES]),
}

def architecture_of(ctx):
    """Returns the name of the target's architecture, in a rule that has ARCHITECTURE_ATTRS."""
    return [
        cpu.label.name
        for cpu in ctx.attr._cpus
        if ctx.target_platform_has_constraint(cpu[platform_common.ConstraintValueInfo])
    ][0]
