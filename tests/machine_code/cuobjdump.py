"""Reads the kernels in an object of nvcc's: each PTX, and the machine code for Hopper."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# cuobjdump lies beside the tools' interpreter, and looks for nvdisasm on PATH.
_ENVIRONMENT = {"PATH": f"{sys.prefix}/bin:{os.environ.get('PATH', os.defpath)}"}


_HOPPER = "--gpu-architecture=sm_90"


def _output(*command: str | Path, given: str = "") -> str:
    return subprocess.check_output(command, input=given, env=_ENVIRONMENT, text=True)


@dataclass(frozen=True)
class Kernel:
    symbol: str
    name: str  # Demangled, without our namespaces, the parameters, or spaces between brackets.
    local_bytes: int  # Per thread: spilled registers, and arrays that did not get any.


def images(path: Path) -> set[str]:
    """Returns names such as "sm_90.cubin" and "sm_80.ptx"."""
    return set(re.findall(r"sm_\w+\.\w+$", _output("cuobjdump", "-lelf", "-lptx", path), re.M))


@cache
def kernels(path: Path) -> list[Kernel]:
    usage = _output("cuobjdump", _HOPPER, "--dump-resource-usage", path)
    found = re.findall(r"Function (\S+):\n.* STACK:(\d+) .* LOCAL:(\d+)", usage)
    if len(found) != usage.count("Function "):
        raise ValueError(f"cannot read the resources of every kernel in {path}")
    names = _output("c++filt", "--no-params", given="\n".join(symbol for symbol, *_ in found))
    names = re.sub(r"skatter::internal::cuda::|\(anonymous namespace\)::| (?=>)", "", names)
    return [
        Kernel(symbol, name, int(stack) + int(local))
        for (symbol, stack, local), name in zip(found, names.splitlines(), strict=True)
    ]


def _opcodes(path: Path, options: list[str], heading: str, instruction: str) -> dict[str, set[str]]:
    _, *parts = re.split(heading, _output("cuobjdump", *options, path))
    names = {kernel.symbol: kernel.name for kernel in kernels(path)}
    if not names.keys() <= set(parts[::2]):
        raise ValueError(f"cannot find the code of every kernel in {path}")
    found: dict[str, set[str]] = {}
    for symbol, body in zip(parts[::2], parts[1::2], strict=True):  # Once in each image.
        found.setdefault(names.get(symbol, symbol), set()).update(
            re.findall(instruction, body, re.M)
        )
    return found


@cache
def ptx(path: Path) -> dict[str, set[str]]:
    """Returns the opcodes of each kernel, and of each function that is not inlined, by name."""
    heading = r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?(\w+)"
    return _opcodes(path, ["--dump-ptx"], heading, r"^[\s{]*(?:@!?%\w+\s+)?([a-z][\w.:]*)")


@cache
def sass(path: Path) -> dict[str, set[str]]:
    """Likewise. It takes seconds, yet less than asking for a few dozen kernels by name does."""
    instruction = r"^ +/\*\w+\*/ +(?:@\S+ +)?([A-Z][\w.]*)"
    return _opcodes(path, [_HOPPER, "--dump-sass"], r"Function : (\S+)", instruction)
