# What builds and checks a release.
name: skatter-release
channels:
  - conda-forge
  - nodefaults
dependencies:
  - auditwheel=6.6
  - python=3.12
  - python-build
  - twine=6.2
