# For skatter.torch's tests, example and benchmark.
name: skatter-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy=2.5
  - pandas=3.0
  - pytest=9.1
  - pytorch=2.13.0=cpu_mkl*
  - scipy=1.18
  - threadpoolctl=3
  # ONNX's own wheels bring their own Protobuf and Abseil, so PyTorch's pins do not bind them.
  - pip
  - pip:
      - onnx==1.21.0
      - onnxruntime==1.26.0
      - onnxscript==0.7.2
      - torch-geometric==2.8.1
