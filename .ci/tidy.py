"""Runs clang-tidy on the given C and C++ files, with the options that Bazel compiles them with.

A header is checked as part of the files that include it. Kernel algorithms are headers that only
generated files include, so those are checked too: the CPU's for one instruction set, and CUDA's as
the emulator compiles them.

A file that passed is not checked again until it, a header that it read, or an option changes.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = Path(sys.executable).parent
CONFIG = Path(".clang-tidy").resolve()
PASSED = TOOLS.parent / "var" / "tidy"  # It goes with the tools, so a new clang-tidy starts afresh.
GCC_ONLY = {
    "--param=tsan-instrument-func-entry-exit=0",
    "-fno-canonical-system-headers",
    "-fsanitize=thread,alignment,bounds-strict",
    "-Wa,-mbranches-within-32B-boundaries",
    "-Wunused-but-set-parameter",
    "-Wno-free-nonheap-object",
}

# Parsing GoogleTest is two fifths of the time for a test, so tests that have the same options share
# a precompiled header. That pays from a few files on.
FEWEST_FILES_TO_PRECOMPILE = 4

Options = tuple[str, ...]


def bazel(*arguments: str) -> str:
    command = ["./bazelw", *arguments, "--ui_event_filters=-info,-debug", "--noshow_progress"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def system_options(compiler: str) -> Options:
    """Gives clang the compiler's target and libraries, but not its intrinsics."""
    command = [compiler, "-xc++", "-E", "-v", os.devnull]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    (target,) = re.findall(r"^Target: (.*)", report, re.M)
    folders = map(
        os.path.normpath,
        report.partition("<...> search starts here:")[2].split("End of")[0].split(),
    )
    libraries = [x for x in folders if "/c++" in x or "/gcc/" not in x]
    cxx, c = ([x for x in libraries if ("/c++" in x) == is_cxx] for is_cxx in (True, False))
    return (
        f"--target={target}",
        "-nostdlibinc",
        *(f"-stdlib++-isystem{folder}" for folder in cxx),
        *(f"-idirafter{folder}" for folder in c),
    )


def compile_options(targets: list[str], *flags: str) -> dict[str, Options]:
    """Maps each source file to its compiler's options, but for those that name its outputs."""
    bazel(
        "build",
        *targets,
        *flags,
        "--show_result=0",
        "--output_groups=compilation_prerequisites_INTERNAL_",
        # Otherwise a generated file that is found in the disk cache is left there.
        "--remote_download_outputs=all",
    )
    query = bazel(
        "aquery", f"mnemonic(CppCompile, {' + '.join(targets)})", *flags, "--output=jsonproto"
    )
    options = {}
    for action in json.loads(query)["actions"]:
        arguments = action["arguments"]
        end = arguments.index("-c")
        outputs = arguments.index("-MD")  # Then come -MF, its file, and -frandom-seed.
        kept = [*system_options(arguments[0]), *arguments[1:outputs], *arguments[outputs + 4 : end]]
        options[arguments[end + 1]] = (*(a for a in kept if a not in GCC_ONLY), "-w")
    return options


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else ""


def record_of(source: str, options: Options) -> Path:
    """Where the digests of a passed file's inputs are kept."""
    key = repr((source, options, digest(CONFIG), digest(Path(__file__))))
    return PASSED / hashlib.sha256(key.encode()).hexdigest()


def has_passed(source: str, options: Options, root: Path) -> bool:
    record = record_of(source, options)
    return record.exists() and all(
        digest(root / file) == known for file, known in json.loads(record.read_text()).items()
    )


def precompile(options: Options, root: Path, header: Path) -> Options:
    """Returns the options that use a precompiled GoogleTest."""
    header.write_text("#include <gmock/gmock.h>\n")
    output = f"{header}.pch"
    command = ["-xc++-header", "-fpch-instantiate-templates", *options, str(header), "-o", output]
    subprocess.run([str(TOOLS / "clang++-22"), *command], cwd=root, check=True)
    return ("-include-pch", output)


def tidy(source: str, options: Options, precompiled: Options, root: Path) -> bool:
    command = [str(TOOLS / "clang-tidy"), "--quiet", f"--config-file={CONFIG}", source, "--"]
    command += [*options, *precompiled, "-H"]  # -H lists each header after a row of dots.
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    lines = result.stderr.splitlines()
    if result.returncode != 0:
        print(result.stdout, *(line for line in lines if line[:1] != "."), sep="\n", flush=True)
        return False
    inputs = [source, *(line.split(" ", 1)[1] for line in lines if line[:1] == ".")]
    with tempfile.NamedTemporaryFile("w", dir=PASSED, delete=False) as record:
        json.dump({file: digest(root / file) for file in inputs}, record)
    os.replace(record.name, record_of(source, options))
    return True


def main(files: list[str]) -> int:
    root = Path(bazel("info", "execution_root").strip())
    # The native build comes last, since a build unlinks the repositories that it does not use.
    has_arm = any("/aarch64/" in file for file in files)
    arm_targets = ["//runtime:cpu", "//runtime/cpu/platform", "//templates:floats"]
    on_arm = compile_options(arm_targets, "--config=aarch64") if has_arm else {}
    options = compile_options(["//..."])

    # The whole library's kernels, since a slice has only some of them, and //... builds no slice.
    kernels = sorted(source for source in options if "/bin/runtime/" in source)
    sources = []  # They take longest, so they go first.
    for folder in {Path(file).parent for file in files if Path(file).match("templates/*/*/*")}:
        family_and_device = f"{folder.name}_{folder.parent.name}"
        sources += [s for s in kernels if Path(s).name.startswith(family_and_device)][:1]
    if has_arm:
        # These two include that folder's headers. The "./" tells each from its native build.
        for name in ("platform/isa.cc", "index_range_cpu_neon.cc"):
            (source,) = (s for s in on_arm if s.endswith(name))
            options[f"./{source}"] = on_arm[source]
            sources.append(f"./{source}")
    sources += [file for file in files if file.endswith((".c", ".cc"))]
    unknown = [source for source in sources if source not in options]
    for source in unknown:
        print(f"{source}: no Bazel target compiles this file")
    sources = [s for s in sources if s in options and not has_passed(s, options[s], root)]
    print(f"clang-tidy: {len(sources)} files to check", flush=True)

    # A file that is edited while clang-tidy runs must not be recorded as it is afterwards.
    for file in files:
        digest(root / file)

    PASSED.mkdir(parents=True, exist_ok=True)
    uses = Counter(options[source] for source in sources if "googletest" in str(options[source]))
    shared = [each for each, count in uses.items() if count >= FEWEST_FILES_TO_PRECOMPILE]
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        headers = [Path(scratch, f"{i}.h") for i in range(len(shared))]
        made = pool.map(lambda each, header: precompile(each, root, header), shared, headers)
        precompiled = dict(zip(shared, made, strict=True))
        passes = pool.map(
            lambda s: tidy(s, options[s], precompiled.get(options[s], ()), root), sources
        )
        return 0 if all(list(passes)) and not unknown else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
