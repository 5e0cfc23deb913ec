"""The PEP 517 backend: builds the extension with ./bazelw, and packs a wheel or an sdist.

A frontend such as pip calls the hooks from the root of the source tree.
"""

import base64
import hashlib
import io
import os
import re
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


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    platform = sysconfig.get_platform().replace("-", "_")
    return (
        f"cp312-abi3-{platform}" if _STABLE_ABI else f"{python}-{python}{sys.abiflags}-{platform}"
    )


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _metadata() -> bytes:
    return _lines(
        "Metadata-Version: 2.4",
        f"Name: {_PROJECT['name']}",
        f"Version: {_VERSION}",
        f"Summary: {_PROJECT['description']}",
        f"License-Expression: {_PROJECT['license']}",
        *(f"License-File: {path}" for path in _PROJECT["license-files"]),
        f"Requires-Python: {_PROJECT['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in _PROJECT["dependencies"]),
    )


def _dist_info() -> dict[str, bytes]:
    """Returns the wheel's metadata files but RECORD, by their paths in it."""
    wheel = _lines(
        "Wheel-Version: 1.0", f"Generator: {__name__}", "Root-Is-Purelib: false", f"Tag: {_tag()}"
    )
    files = {f"{_DIST_INFO}/METADATA": _metadata(), f"{_DIST_INFO}/WHEEL": wheel}
    for path in _PROJECT["license-files"]:
        files[f"{_DIST_INFO}/licenses/{path}"] = Path(path).read_bytes()
    return files


def _record(files: dict[str, bytes]) -> bytes:
    def row(path: str, content: bytes) -> str:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        return f"{path},sha256={digest.decode()},{len(content)}"

    return _lines(*(row(*file) for file in files.items()), f"{_DIST_INFO}/RECORD,,")


def _extension_targets() -> list[str]:
    """Returns the builds that SKATTER_CUDA allows, the most wanted first."""
    cpu, cuda = "skatter/_native.so", "cuda/skatter/_native.so"
    choices = {"": [cuda, cpu], "0": [cpu], "1": [cuda]}
    choice = os.environ.get("SKATTER_CUDA", "")
    if choice not in choices:
        sys.exit(f"SKATTER_CUDA is {choice!r}, but must be 0, 1 or unset.")
    return choices[choice]


def _build_extension() -> bytes:
    """Compiles the extension for this interpreter, and leaves no server or file behind."""
    headers = "" if _STABLE_ABI else sysconfig.get_path("include")
    targets = _extension_targets()
    # pip isolates a build through these, which would reach the tools' own Python as well.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    with tempfile.TemporaryDirectory(prefix="skatter-build-") as output_base:
        command = [
            "./bazelw",
            "--batch",
            f"--output_base={output_base}",
            "build",
            "--experimental_convenience_symlinks=ignore",
            f"--repo_env=SKATTER_PYTHON_INCLUDE={headers}",
            # Without a toolkit, Bazel then leaves out the build with CUDA.
            "--skip_incompatible_explicit_targets",
            *(f"//python:{target}" for target in targets),
        ]
        if subprocess.run(command, env=environment).returncode != 0:
            sys.exit("The build failed. If nvcc is the cause, SKATTER_CUDA=0 builds without it.")
        for target in targets:
            for extension in Path(output_base).glob(f"execroot/*/bazel-out/*/bin/python/{target}"):
                stripped = Path(output_base, "stripped")
                subprocess.run(["strip", "--strip-unneeded", "-o", stripped, extension], check=True)
                return stripped.read_bytes()
    sys.exit("SKATTER_CUDA is 1, but there is no CUDA toolkit; put nvcc on PATH, or set CUDA_HOME.")


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets a frontend resolve the dependencies before anything is compiled."""
    for path, content in _dist_info().items():
        file = Path(metadata_directory, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return _DIST_INFO


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    """Writes a wheel for the running interpreter, and returns its name."""
    sources = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("*.pyi"), _PACKAGE / "py.typed"])
    files = {str(source.relative_to(_PACKAGE.parent)): source.read_bytes() for source in sources}
    suffix = ".abi3.so" if _STABLE_ABI else sysconfig.get_config_var("EXT_SUFFIX")
    files[f"skatter/_native{suffix}"] = _build_extension()
    files |= _dist_info()
    files[f"{_DIST_INFO}/RECORD"] = _record(files)

    name = f"{_STEM}-{_tag()}.whl"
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


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Writes an archive of the sources that pyproject.toml lists, and returns its name."""
    patterns = _SETTINGS["tool"]["skatter"]["sdist"]
    sources = sorted(path for pattern in patterns for path in Path().glob(pattern))
    metadata = _metadata()
    entry = tarfile.TarInfo(f"{_STEM}/PKG-INFO")
    entry.size = len(metadata)

    name = f"{_STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as sdist:
        sdist.addfile(entry, io.BytesIO(metadata))
        for path in sources:
            sdist.add(path, f"{_STEM}/{path}", filter=_for_sdist)
    return name
