"""The PEP 517 backend: builds the extension with ./bazelw, and packs a wheel or an sdist.

A frontend such as pip calls the hooks from the root of the source tree. The setting
`architecture=aarch64` cross-compiles, as in `pip wheel . -C architecture=aarch64`.
"""

import base64
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PACKAGE = Path("python/skatter")
_SETTINGS = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
_PROJECT = _SETTINGS["project"]
_HEADER = Path("runtime/include/skatter.h").read_text("utf-8")
_VERSION = ".".join(re.findall(r"#define SKATTER_VERSION_\w+ (\d+)", _HEADER))
_STEM = f"{_PROJECT['name']}-{_VERSION}"
_DIST_INFO = f"{_STEM}.dist-info"
# The stable ABI has all that nanobind needs from 3.12 on. A build without the GIL lacks it.
_STABLE_ABI = sys.version_info >= (3, 12) and not sysconfig.get_config_var("Py_GIL_DISABLED")
# What the CUDA kernels add to the licence: CUB with the rest of CCCL, and CUDA's own runtime.
_CUDA_LICENSES = " AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-Toolkit"

Settings = dict[str, str] | None


def _architecture(settings: Settings) -> str:
    architecture = (settings or {}).get("architecture", platform.machine())
    if architecture not in (platform.machine(), "aarch64"):
        sys.exit(f"architecture is {architecture!r}, but only aarch64 can be cross-compiled.")
    return architecture


def _with_cuda(architecture: str) -> bool:
    """Looks for a toolkit where third_party/repositories.bzl does."""
    choice = os.environ.get("SKATTER_CUDA", "")
    if choice not in ("", "0", "1"):
        sys.exit(f"SKATTER_CUDA is {choice!r}, but must be 0, 1 or unset.")
    home = os.environ.get("CUDA_HOME")
    folders = f"{home}/bin" if home is not None else f"{os.environ['PATH']}:/usr/local/cuda/bin"
    is_possible = architecture == platform.machine() and bool(shutil.which("nvcc", path=folders))
    if choice == "1" and not is_possible:
        sys.exit(
            f"SKATTER_CUDA is 1, but there is no CUDA toolkit for {architecture}; "
            "put its nvcc on PATH, or set CUDA_HOME."
        )
    return is_possible and choice != "0"


def _tag(architecture: str) -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    abi = "cp312-abi3" if _STABLE_ABI else f"{python}-{python}{sys.abiflags}"
    return f"{abi}-manylinux_2_28_{architecture}"  # The glibc of third_party/toolchains.


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _metadata(license_fields: list[str]) -> bytes:
    extras = _PROJECT["optional-dependencies"]
    return _lines(
        "Metadata-Version: 2.4",
        f"Name: {_PROJECT['name']}",
        f"Version: {_VERSION}",
        f"Summary: {_PROJECT['description']}",
        f"Keywords: {','.join(_PROJECT['keywords'])}",
        *license_fields,
        *(f"License-File: {path}" for path in _PROJECT["license-files"]),
        *(f"Classifier: {classifier}" for classifier in _PROJECT["classifiers"]),
        f"Requires-Python: {_PROJECT['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in _PROJECT["dependencies"]),
        *(f"Provides-Extra: {extra}" for extra in extras),
        *(f'Requires-Dist: {x}; extra == "{extra}"' for extra in extras for x in extras[extra]),
        "Description-Content-Type: text/markdown",
        "",
        Path(_PROJECT["readme"]).read_text("utf-8"),
    )


def _dist_info(architecture: str) -> dict[str, bytes]:
    """Returns the wheel's metadata files but RECORD, by their paths in it."""
    wheel = _lines(
        "Wheel-Version: 1.0",
        f"Generator: {__name__}",
        "Root-Is-Purelib: false",
        f"Tag: {_tag(architecture)}",
    )
    licenses = _PROJECT["license"] + (_CUDA_LICENSES if _with_cuda(architecture) else "")
    metadata = _metadata([f"License-Expression: {licenses}"])
    files = {f"{_DIST_INFO}/METADATA": metadata, f"{_DIST_INFO}/WHEEL": wheel}
    for path in _PROJECT["license-files"]:
        files[f"{_DIST_INFO}/licenses/{path}"] = Path(path).read_bytes()
    return files


def _record(files: dict[str, bytes]) -> bytes:
    def row(path: str, content: bytes) -> str:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        return f"{path},sha256={digest.decode()},{len(content)}"

    return _lines(*(row(*file) for file in files.items()), f"{_DIST_INFO}/RECORD,,")


def _build_extension(architecture: str) -> bytes:
    """Compiles the extension for this interpreter, and leaves no server or file behind."""
    headers = "" if _STABLE_ABI else sysconfig.get_path("include")
    target = ("cuda/" if _with_cuda(architecture) else "") + "skatter/_native.so.stripped"
    # pip isolates a build through PYTHON..., which would reach the tools' own Python as well. With
    # CC, the wheel would need the builder's glibc, and its tag would be false.
    environment = {k: v for k, v in os.environ.items() if not re.fullmatch("PYTHON.*|CC", k)}
    with tempfile.TemporaryDirectory(prefix="skatter-build-") as output_base:
        command = [
            "./bazelw",
            "--batch",
            f"--output_base={output_base}",
            "build",
            "--experimental_convenience_symlinks=ignore",
            f"--repo_env=SKATTER_PYTHON_INCLUDE={headers}",
            "--stripopt=--strip-unneeded",
            *([] if architecture == platform.machine() else [f"--config={architecture}"]),
            f"//python:{target}",
        ]
        if subprocess.run(command, env=environment).returncode != 0:
            sys.exit("The build failed. If nvcc is the cause, SKATTER_CUDA=0 builds without it.")
        (extension,) = Path(output_base).glob(f"execroot/*/bazel-out/*/bin/python/{target}")
        return extension.read_bytes()


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    """Lets a frontend resolve the dependencies before anything is compiled."""
    for path, content in _dist_info(_architecture(config_settings)).items():
        file = Path(metadata_directory, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return _DIST_INFO


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """Writes a wheel for the running interpreter, and returns its name."""
    architecture = _architecture(config_settings)
    sources = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("*.pyi"), _PACKAGE / "py.typed"])
    files = {str(source.relative_to(_PACKAGE.parent)): source.read_bytes() for source in sources}
    suffix = ".abi3.so" if _STABLE_ABI else sysconfig.get_config_var("EXT_SUFFIX")
    suffix = suffix.replace(platform.machine(), architecture)
    files[f"skatter/_native{suffix}"] = _build_extension(architecture)
    files |= _dist_info(architecture)
    files[f"{_DIST_INFO}/RECORD"] = _record(files)

    name = f"{_STEM}-{_tag(architecture)}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)  # Its fixed date makes the wheel reproducible.
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name


def _for_sdist(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out the caches of Python's tools, and the name of whoever builds the archive."""
    if entry.isdir() and entry.name.endswith(("/__pycache__", "_cache")):
        return None
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """Writes an archive of the sources that pyproject.toml lists, and returns its name."""
    patterns = _SETTINGS["tool"]["skatter"]["sdist"]
    sources = sorted(path for pattern in patterns for path in Path().glob(pattern))
    metadata = _metadata(["Dynamic: License-Expression"])  # It depends on what is linked.
    entry = tarfile.TarInfo(f"{_STEM}/PKG-INFO")
    entry.size = len(metadata)

    name = f"{_STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as sdist:
        sdist.addfile(entry, io.BytesIO(metadata))
        for path in sources:
            sdist.add(path, f"{_STEM}/{path}", filter=_for_sdist)
    return name
