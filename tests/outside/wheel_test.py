"""Installs the Python package as its users do, and runs it where it was not built."""

import re
import shutil
import sys
import tarfile
import zipfile

import pytest

README_EXAMPLE = """
import doctest, pathlib, re
(text,) = re.findall("^```pycon\\n(.*?)^```", pathlib.Path("README.md").read_text(), re.M | re.S)
print(doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", None, 0)))
"""


def check_installed(user):
    shutil.rmtree(user.folder / "source")
    user.copy("README.md")
    (user.folder / "example.py").write_text(README_EXAMPLE)
    assert re.fullmatch(r".*failed=0, attempted=[1-9]\)\n", user.run("env/bin/python example.py"))
    packages = user.run("env/bin/pip list --format=freeze")
    assert re.findall(r"^(\w+)==", packages, re.M) == ["numpy", "pip", "skatter"]

    report = user.run("SKATTER_ISA=baseline SKATTER_NUM_THREADS=3 env/bin/python -m skatter")
    assert report.split()[1] == re.search(r"skatter==(\S+)", packages)[1]
    assert "instruction set: baseline\nthreads: 3\ndevices: cpu, " in report


def test_a_release(user):
    user.clone("source")
    release = "run //release -- ../built --architecture x86_64 --python 3.12"
    user.run(f"cd source; ./bazelw --batch --output_base=$PWD/../output {release}", hide=False)
    wheel, sdist = sorted((user.folder / "built/pypi").iterdir())
    assert wheel.name == sdist.name.replace(".tar.gz", "-cp312-abi3-manylinux_2_28_x86_64.whl")
    (archive,) = (user.folder / "built/archives").iterdir()
    assert archive.name == sdist.name.replace(".tar.gz", "-linux-x86_64.tar.gz")

    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    names = {name.rpartition("/")[2] for name in files}
    assert names >= {"_native.abi3.so", "_native.pyi", "py.typed", "segment_csr.py", "NOTICE"}
    for folder in [user.checkout, user.cache, user.folder, "/execroot/", "skatter-build-"]:
        assert [name for name, content in files.items() if str(folder).encode() in content] == []

    user.run(f"python -m venv env; env/bin/pip install {wheel}")
    dynamic = user.run("readelf --dynamic env/lib/*/site-packages/skatter/_native.abi3.so")
    assert not re.search("RPATH|RUNPATH|libcuda|libpython|libstdc", dynamic)
    metadata = user.run("cat env/lib/*/site-packages/skatter-*/METADATA")
    assert re.findall("^Provides-Extra: (.*)", metadata, re.M) == ["jax", "pyg", "torch"]
    has_cuda = b"libcuda.so" in files["skatter/_native.abi3.so"]
    assert ("LicenseRef-NVIDIA" in metadata) == has_cuda

    # The compiler's sysroot has a whole glibc 2.28, which can stand in for an old system's.
    glibc = user.run("source/bazelw --install source/third_party/toolchains/x86_64.yml", hide=False)
    glibc = f"{glibc.strip()}/x86_64-conda-linux-gnu/sysroot/lib64"
    check_installed(user)
    # NumPy also needs a C++ library that is no newer than that glibc, which conda's is.
    old_python = (
        f"{glibc}/ld-linux-x86-64.so.2 --library-path {glibc}:{sys.prefix}/lib env/bin/python"
    )
    version = user.run(
        f"{old_python} -c \"import os; print(os.confstr('CS_GNU_LIBC_VERSION'))\"", hide=False
    )
    assert version == "glibc 2.28\n"
    assert "failed=0" in user.run(f"{old_python} example.py", hide=False)


@pytest.mark.parametrize(
    "setting",
    ["true", "rm -rf source/.git", "rm -rf source/.git; git init -q"],
    ids=["in its repository", "outside git", "inside another repository"],
)
def test_the_sdist_has_the_sources_and_nothing_else(user, setting):
    user.clone("source")
    tracked = user.run("git -C source ls-files", hide=False).splitlines()
    for stray in [".venv/key", "user.bazelrc", "dist/old.tar.gz", "python/__pycache__/a.pyc"]:
        (user.folder / "source" / stray).parent.mkdir(exist_ok=True)
        (user.folder / "source" / stray).touch()
    user.run(f"{setting}; python -m build --sdist --no-isolation source --outdir built", hide=False)

    (sdist,) = (user.folder / "built").iterdir()
    with tarfile.open(sdist) as archive:
        modes = {x.name.partition("/")[2]: x.mode for x in archive if not x.isdir()}
    assert set(modes) == {"PKG-INFO", *tracked}
    assert modes["bazelw"] & 0o100


def test_a_git_url(user):
    user.clone("source")
    # Activating a conda environment with compilers sets CC, which must not make the tag false.
    user.run("python -m venv env; CC=false env/bin/pip install git+file://$PWD/source", hide=False)
    assert "manylinux_2_28" in user.run("cat env/lib/*/site-packages/skatter-*/WHEEL")
    check_installed(user)
