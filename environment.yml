# Everything that ./bazelw installs. Any change here makes it build a fresh environment.
name: skatter-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build. Bazel 9 has no WORKSPACE, and 8 does not solve beside the rest.
  - bazel=7.7.1
  - openjdk=21
  - python=3.12
  - jinja2=3.1.6
  # Headers and libraries
  - dlpack=1.3
  - libabseil=20260107
  - libhwy=1.4.0
  - nanobind=2.12.0
  - numpy=2.5
  # Tests
  - cuda-cuobjdump=13.0 # Reads what nvcc made.
  - cuda-nvdisasm=13.0
  - gmock=1.17.0
  - gtest=1.17.0
  - libboost-devel=1.90 # The CUDA emulator's fibers.
  - ml_dtypes=0.5
  - pytest=9.1
  - scipy=1.18
  # Linters
  - buildifier=8.5.1
  - clang-22=22.1 # Has the compiler headers that clang-tidy needs.
  - clang-tools=22.1 # From 22 on, clang-tidy spends no time in system headers.
  - mypy=1.20
  - ruff=0.16
  - pip
  - pip:
      - halide==21.0.0 # Its makers publish its C++ headers and library on PyPI only.
      - jax==0.10.2 # For XLA's header, and the tests of skatter.jax.
      - jaxlib==0.10.2
