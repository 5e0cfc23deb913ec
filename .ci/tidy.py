"""Runs clang-tidy on the given C and C++ files, with the options that Bazel compiles them with.

A header is checked as part of the files that include it. Kernel algorithms are headers that only
generated files include, so those are checked too: the CPU's for one instruction set, and CUDA's as
the emulator compiles them.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
GCC_ONLY = {
    "--param=tsan-instrument-func-entry-exit=0",
    "-fno-canonical-system-headers",
    "-fsanitize=thread,alignment,bounds-strict",
    "-Wa,-mbranches-within-32B-boundaries",
    "-Wunused-but-set-parameter",
    "-Wno-free-nonheap-object",
}


def bazel(*arguments: str) -> str:
    command = ["./bazelw", *arguments, "--ui_event_filters=-info,-debug", "--noshow_progress"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_options() -> dict[str, list[str]]:
    """Maps each source file to its compiler's options."""
    query = bazel("aquery", "mnemonic(CppCompile, //...)", "--output=jsonproto")
    options = {}
    for action in json.loads(query)["actions"]:
        arguments = action["arguments"]
        end = arguments.index("-c")
        options[arguments[end + 1]] = [a for a in arguments[1:end] if a not in GCC_ONLY]
    return options


def main(files: list[str]) -> int:
    bazel("build", "//...", "--output_groups=compilation_prerequisites_INTERNAL_")
    root = bazel("info", "execution_root").strip()
    options = compile_options()

    sources = []  # The kernels take longest, so they go first.
    for folder in {Path(file).parent for file in files if Path(file).match("templates/*/*/*")}:
        family_and_device = f"{folder.name}_{folder.parent.name}"
        sources += sorted(s for s in options if Path(s).name.startswith(family_and_device))[:1]
    sources += [file for file in files if file.endswith((".c", ".cc"))]

    def tidy(source: str) -> bool:
        if source not in options:
            print(f"{source}: no Bazel target compiles this file")
            return False
        config = f"--config-file={Path('.clang-tidy').resolve()}"
        command = [str(CLANG_TIDY), "--quiet", config, source, "--", *options[source], "-w"]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(tidy, sources))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
