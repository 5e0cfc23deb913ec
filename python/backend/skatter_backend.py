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
_PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
(_VERSION,) = re.findall(r'__version__ = "(.+)"', (_PACKAGE / "__init__.py").read_text("utf-8"))
_STEM = f"{_PROJECT['name']}-{_VERSION}"
_DIST_INFO = f"{_STEM}.dist-info"


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    platform = sysconfig.get_platform().replace("-", "_")
    return f"{python}-{python}{sys.abiflags}-{platform}"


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


def _build_extension() -> bytes:
    """Compiles the extension for this interpreter, and leaves no server or file behind."""
    target = "skatter/_native.so"
    # pip isolates a build through these, which would reach the tools' own Python as well.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    with tempfile.TemporaryDirectory(prefix="skatter-build-") as output_base:
        command = [
            "./bazelw",
            "--batch",
            f"--output_base={output_base}",
            "build",
            "--experimental_convenience_symlinks=ignore",
            f"--repo_env=SKATTER_PYTHON_INCLUDE={sysconfig.get_path('include')}",
            f"//python:{target}",
        ]
        subprocess.run(command, env=environment, check=True)
        (extension,) = Path(output_base).glob(f"execroot/*/bazel-out/*/bin/python/{target}")
        return extension.read_bytes()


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
    sources = sorted([*_PACKAGE.glob("*.py"), *_PACKAGE.glob("*.pyi"), _PACKAGE / "py.typed"])
    files = {f"skatter/{source.name}": source.read_bytes() for source in sources}
    files[f"skatter/_native{sysconfig.get_config_var('EXT_SUFFIX')}"] = _build_extension()
    files |= _dist_info()
    files[f"{_DIST_INFO}/RECORD"] = _record(files)

    name = f"{_STEM}-{_tag()}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)  # Its fixed date makes the wheel reproducible.
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Writes an archive of the files that git tracks, and returns its name."""
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]
    metadata = _metadata()
    entry = tarfile.TarInfo(f"{_STEM}/PKG-INFO")
    entry.size = len(metadata)

    name = f"{_STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as sdist:
        sdist.addfile(entry, io.BytesIO(metadata))
        for path in tracked:
            sdist.add(path, f"{_STEM}/{path}")
    return name
