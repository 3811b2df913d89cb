# How MXNet is compiled. None of this has compiled MXNet's real source: see docs/builds.md.

# `mkl` is left out where either is right: from 1.7 on, every CUDA wheel has MKL-DNN.
flavors:
  native: {mkl: false}
  mkl: {mkl: true}
  cu101: {cuda: "10.1", max_gcc: 8}
  cu101mkl: {cuda: "10.1", max_gcc: 8, mkl: true}
  cu92: {cuda: "9.2", max_gcc: 7}
  cu90: {cuda: "9.0", max_gcc: 6}

# What a CUDA build needs at run time, from conda-forge. For other versions, the host must have it.
runtimes:
  "10.1": [cudatoolkit 10.1.*, cudnn 7.6.*, nccl]

# CMake options. Each rule that applies is laid over those above it, and null takes an option away. A rule can be for
# some flavors, some MXNet versions, or sources whose CMakeLists.txt mentions a word. Every option that has a default
# is spelt out, since one option can change another's default.
rules:
  - options:
      CMAKE_BUILD_TYPE: Release
      USE_CUDA: "OFF"
      USE_CUDNN: "OFF"
      USE_OPENMP: "ON"
      USE_OPENCV: "ON"
      USE_LAPACK: "ON"
      USE_BLAS: open
      USE_MKL_IF_AVAILABLE: "OFF"
      USE_MKLDNN: "OFF"
  - flavors: [mkl, cu101mkl]
    options: {USE_MKLDNN: "ON"}
  - flavors: [mkl, cu101mkl]
    versions: <1.6  # there, MKL-DNN rests on MKLML, which CMake fetches only with this on
    options: {USE_MKL_IF_AVAILABLE: "ON"}
  - mentions: USE_ONEDNN
    options: {USE_MKLDNN: null, USE_MKL_IF_AVAILABLE: null, USE_ONEDNN: "OFF"}
  - mentions: USE_ONEDNN
    flavors: [mkl, cu101mkl]
    options: {USE_ONEDNN: "ON"}
  - flavors: [cu101, cu101mkl, cu92, cu90]
    options: {USE_CUDA: "ON", USE_CUDNN: "ON", CUDA_ARCH_NAME: Auto}
  - flavors: [cu101, cu101mkl, cu92, cu90]
    mentions: MXNET_CUDA_ARCH
    options: {CUDA_ARCH_NAME: null, MXNET_CUDA_ARCH: Auto}

# The feature by which a compiled library shows that an option took effect.
features:
  USE_CUDA: CUDA
  USE_CUDNN: CUDNN
  USE_MKLDNN: MKLDNN
  USE_ONEDNN: ONEDNN
  USE_OPENMP: OPENMP
  USE_OPENCV: OPENCV
  USE_LAPACK: LAPACK

# A change to these paths alone makes no new build.
not_inputs:
  - (docs?|examples?|benchmark|tests|ci|cd|docker|\.github|R-package|scala-package|perl-package|julia|matlab)/.*
  - .*\.(md|rst|ipynb)
  - (LICENSE|NOTICE|KEYS|DISCLAIMER|CODEOWNERS)[\w.-]*
