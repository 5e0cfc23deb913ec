"""Writes the bundle. Programs are stripped, and bring the tools' shared libraries along in lib/."""

import argparse
import gzip
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path


def starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def is_elf(path: Path) -> bool:
    return starts_with(path, b"\x7fELF")


def libraries_from_tools(program: Path) -> dict[str, Path]:
    """This runs on the tools' interpreter, whose prefix lies beside the compiler's."""
    listing = subprocess.check_output(["ldd", program], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    tools = Path(sys.prefix).resolve().parent
    return {f"lib/{name}": path for name, path in found.items() if path.is_relative_to(tools)}


def add(archive: tarfile.TarFile, name: str, path: Path) -> None:
    """The entry has no owner or date, so the same files give the same archive."""
    entry = tarfile.TarInfo(name)
    entry.mode = 0o755 if is_elf(path) or starts_with(path, b"#!") else 0o644
    with tempfile.TemporaryDirectory() as folder:
        if is_elf(path):
            subprocess.check_call(["strip", "--strip-unneeded", "-o", f"{folder}/stripped", path])
            path = Path(folder, "stripped")
        entry.size = path.stat().st_size
        with path.open("rb") as file:
            archive.addfile(entry, file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("folder")
    parser.add_argument("files", nargs="+", metavar="PLACE=FILE")
    arguments = parser.parse_args()

    files = {place: Path(file) for place, file in (x.split("=", 1) for x in arguments.files)}
    for program in filter(is_elf, list(files.values())):
        files |= libraries_from_tools(program)
    with (
        gzip.GzipFile(arguments.archive, "wb", compresslevel=6, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for place, path in sorted(files.items()):
            add(archive, f"{arguments.folder}/{place}", path)


if __name__ == "__main__":
    main()
