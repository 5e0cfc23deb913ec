"""Describes the host."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Gpu:
    description: str
    memory: int  # Of the first GPU, which the tests use, in bytes.


def find_gpu() -> Gpu | None:
    """Asks the driver itself, so that tests which wrongly find no GPU can be told apart."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    count, device, version = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    driver.cuDeviceGetCount(ctypes.byref(count))
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    memory = ctypes.c_size_t()
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    cuda = f"{version.value // 1000}.{version.value % 1000 // 10}"
    model = f"{name.value.decode()} of {memory.value >> 30} GiB"
    return Gpu(f"{count.value} x {model}, with a driver for CUDA {cuda}", memory.value)


def describe(gpu: Gpu | None) -> dict[str, str]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = {
        f"{package.name} {package.version}"
        for package in metadata.distributions()
        if re.fullmatch(r"numpy|pytest|torch|jax|cupy.*", package.name or "")
    }
    return {
        "GPU": gpu.description if gpu else "none",
        "CPU": f"{cpu[1] if cpu else 'unknown'}, {CORES} cores",
        "System": platform.platform(),
        "Python": ", ".join([platform.python_version(), *sorted(packages)]),
    }
