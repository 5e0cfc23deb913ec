# The libraries that skatter is raced against. Python is the version that builds skatter's package.
name: skatter-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ml_dtypes=0.5
  - numba=0.68
  - numpy=2.5
  - pandas=3.0
  - pytorch=2.13.0=cpu_mkl*
  - scipy=1.18
  # conda-forge's JAX and PyTorch need different versions of Abseil.
  - pip
  - pip:
      - jax==0.10.2
      - onnx==1.21.0
      - onnxruntime==1.26.0
      - torch-geometric==2.8.1
