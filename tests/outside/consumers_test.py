"""Builds the examples, and follows docs/embedding.md, from the release archive."""

import re

import pytest

KIB = 1024
PKG_CONFIG = "$(PKG_CONFIG_PATH=skatter/lib/pkgconfig pkg-config --static --cflags --libs {})"
BUILD_C = f"cc -std=c99 -Wall -Werror -o main main.c {PKG_CONFIG.format('skatter')}"
CMAKE = "cmake -S . -B build -DCMAKE_PREFIX_PATH=$PWD/skatter {} && cmake --build build"
# Bazel without a server, and with its files in the test's folder.
BAZELW = "./bazelw --batch --output_base=$PWD/../output"


def stripped_size(user):
    user.run("strip main")
    size = (user.folder / "main").stat().st_size
    print(f"{size / KIB:.0f} KiB stripped")
    return size


def test_the_checkout_and_the_tools_are_out_of_reach(user):
    look = f"ls {user.checkout}/bazelw {user.cache}/skatter-tools-*/bin/python"
    user.run(look, hide=False)
    assert user.run(look, status=2).count("No such file") == 2


def test_c(user):
    user.unpack()
    user.copy("examples/embed_c")
    assert user.run(f"{BUILD_C}; ./main").endswith("sums: right\nmaxima: right\n")
    assert stripped_size(user) <= 10 * KIB * KIB
    libraries = re.findall(r"^\s*(?:\S*/)?([\w+-]+)\.so", user.run("ldd main"), re.M)
    assert {"libc"} <= set(libraries) <= {"ld-linux-x86-64", "libc", "libpthread", "linux-vdso"}


def test_c_fails_on_a_wrong_result(user):
    user.unpack()
    user.copy("examples/embed_c")
    assert "WRONG" in user.run(f"sed -i 's/{{9, 0}}/{{9, 1}}/' main.c; {BUILD_C}; ./main", status=1)


def test_c_with_a_slice_from_the_command_line(user):
    user.clone("source")
    flags = "--//:ops=segment_sum --//:dtypes=float32 --//:devices=cpu"
    user.run(f"cd source; {BAZELW} build //:dist {flags}", hide=False)
    assert not (
        user.unpack(user.folder / "source/bazel-bin/dist.tar.gz") / "lib/libskatter_cuda.a"
    ).exists()
    user.copy("examples/embed_c")
    shown = user.run(f"{BUILD_C}; ./main")
    assert "sums: right\nmaxima: this build of skatter has no segment_max for float32" in shown
    assert stripped_size(user) <= 600 * KIB

    refusal = user.run(f"cd source; {BAZELW} build //:dist --//:ops=sum", hide=False, status=1)
    assert re.search(r'ops has "sum", but takes only these: .*segment_sum', refusal)


def test_a_changed_header_is_compiled_again(user):
    user.clone("source")
    build = f"cd source; {BAZELW} build //runtime/core"
    user.run(build, hide=False)
    with (user.folder / "source/runtime/core/status.h").open("a") as header:
        header.write("#error the header was read again\n")
    assert "the header was read again" in user.run(build, hide=False, status=1)


def test_cmake_allocates_nothing_and_starts_no_thread(user):
    user.unpack()
    user.copy("examples/embed_cmake")
    user.copy("tests/outside/watch.c")
    watch = "$PWD/watch.o -Wl,--wrap=skatter_segment_reduce,--wrap=skatter_gather"
    user.run("cc -Iskatter/include -c watch.c")
    user.run(CMAKE.format(f'-DCMAKE_CXX_STANDARD_LIBRARIES="{watch}"'))

    shown = user.run("build/engine")
    assert shown.count("watched a call") == 2
    assert re.search(r"0 wrong results, from [1-9]\d* tasks", shown)
    assert "malloc during a call" in user.run("WITHHOLD=workspace build/engine", status=3)
    assert "pthread_create during a call" in user.run("WITHHOLD=hook build/engine", status=3)


def test_bazel(user):
    user.unpack()
    user.copy("examples/embed_bazel")
    user.install_bazel(bzlmod=True)
    assert user.run("bazel run //:main").endswith("11 20 33\n")


@pytest.mark.parametrize("heading", ["C", "CMake", "Bazel", "With a WORKSPACE"])
def test_the_manual(user, heading):
    user.download()
    user.install_bazel(bzlmod=heading == "Bazel")
    user.follow("A first call")
    assert user.follow(heading).endswith("8 4\n")


def test_the_manuals_slice_in_another_workspace(user):
    user.download()
    user.follow("A first call")
    user.clone("skatter-source")
    user.install_bazel("--copt=-O0")  # It halves the build, and kernels set their own.
    assert user.follow("From source", hide=False).endswith("8 4\n")


@pytest.fixture
def cuda_user(user):
    if not (user.unpack() / "lib/libskatter_cuda.a").exists():
        pytest.skip("this build has no CUDA")
    user.copy("tests/outside/absent_gpu.c")
    return user


def test_cuda_by_pkg_config(cuda_user):
    toolkit = (
        "${CUDA_HOME:-$(dirname $(readlink -f $(which nvcc || echo /usr/local/cuda/bin/nvcc)))/..}"
    )
    flags = PKG_CONFIG.format(f"skatter-cuda --define-variable=cudalibdir={toolkit}/lib64")
    assert "CUDA says" in cuda_user.run(f"cc -o main absent_gpu.c {flags}; ./main")


def test_cuda_by_cmake_after_the_cpu_library(cuda_user):
    (cuda_user.folder / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.17)
        project(main LANGUAGES C)
        find_package(skatter REQUIRED COMPONENTS cuda)
        add_executable(main absent_gpu.c)
        target_link_libraries(main PRIVATE skatter::skatter skatter::cuda)
    """)
    assert "CUDA says" in cuda_user.run(f"{CMAKE.format('')}; build/main")
