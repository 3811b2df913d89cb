# How MXNet is compiled. docs/builds.md says how much of this has met MXNet's real source.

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

# NVIDIA's installers, which have nvcc. conda-forge's cudatoolkit-dev only downloads the same, without checking it.
# Other versions of CUDA are compiled with the host's toolchain.
toolkits:
  "10.1":
    url: https://developer.download.nvidia.com/compute/cuda/10.1/Prod/local_installers/cuda_10.1.243_418.87.00_linux.run
    sha256: e7c22dc21278eb1b82f34a60ad7640b41ad3943d929bebda3008b72536855d31

# By CUDA's version, the sets of toolchain.yaml that have a cuDNN, each under its CUDNN_VERSION. Sources get the oldest
# that passes their own assertions. 2.0 asserts 8.0.2, which conda-forge does not have for CUDA 10.1.
cudnn:
  "10.1": {7605: cudnn7}

# CMake options, and sets of toolchain.yaml. Each rule that applies is laid over those above it, and null takes an
# option away. A rule can be for some flavors, some MXNet versions, or sources whose CMakeLists.txt has some text. Every
# option whose default depends on the host or on another option is spelt out. A prelude is CMake code that runs at the
# end of the sources' project().
rules:
  - packages: [gcc8]
    options:
      CMAKE_BUILD_TYPE: Release  # which keeps the functions' names
      CMAKE_POLICY_VERSION_MINIMUM: "3.5"  # or a host's CMake 4 refuses the bundled projects
      USE_CUDA: "OFF"
      USE_CUDNN: "OFF"
      USE_OPENMP: "ON"
      USE_OPENCV: "ON"
      USE_LAPACK: "ON"
      USE_BLAS: open
      USE_MKL_IF_AVAILABLE: "OFF"
      USE_MKLDNN: "OFF"
      USE_JEMALLOC: "OFF"
      USE_GPERFTOOLS: "OFF"
  - versions: ">=2"  # it compiles a Fortran program while configuring, to find the runtime that OpenBLAS needs
    packages: [fortran8]
  - flavors: [mkl, cu101mkl]
    options: {USE_MKLDNN: "ON"}
  - flavors: [mkl, cu101mkl]
    versions: <1.6  # there, USE_MKLDNN exists only with this on, and CMake downloads MKLML for it
    options: {USE_MKL_IF_AVAILABLE: "ON"}
  - mentions: option(USE_ONEDNN
    options: {USE_MKLDNN: null, USE_MKL_IF_AVAILABLE: null, USE_ONEDNN: "OFF"}
  - mentions: option(USE_ONEDNN
    flavors: [mkl, cu101mkl]
    options: {USE_ONEDNN: "ON"}
  - flavors: [cu101, cu101mkl, cu92, cu90]
    options: {USE_CUDA: "ON", USE_CUDNN: "ON", CUDA_ARCH_NAME: Auto}
  - flavors: [cu101, cu101mkl, cu92, cu90]
    mentions: MXNET_CUDA_ARCH
    options: {CUDA_ARCH_NAME: null, MXNET_CUDA_ARCH: Auto}
  # 1.7 to 1.9 switch to /usr/local/cuda/bin/nvcc, if it exists, unless the language is already enabled. 1.5 has rules of
  # its own for .cu files, and with the language enabled it would compile each of them twice.
  - flavors: [cu101, cu101mkl, cu92, cu90]
    mentions: enable_language(CUDA)
    prelude: enable_language(CUDA)
  # P100, V100 and T4, with PTX that a newer GPU's driver compiles. "Auto" would make a build depend on its host.
  - flavors: [cu101, cu101mkl]
    options: {CUDA_ARCH_NAME: Manual, CUDA_ARCH_BIN: 60 70 75, CUDA_ARCH_PTX: "75", CUDA_ARCH_LIST: 6.0;7.0;7.5+PTX}
  - flavors: [cu101, cu101mkl]
    mentions: MXNET_CUDA_ARCH
    options: {CUDA_ARCH_NAME: null, CUDA_ARCH_BIN: null, CUDA_ARCH_PTX: null, CUDA_ARCH_LIST: null, MXNET_CUDA_ARCH: 6.0;7.0;7.5+PTX}

# Submodules that a build leaves out, unless this option is on. MKL-DNN's is always needed: include/ has links into it.
optional_submodules:
  3rdparty/openmp: null  # where it is present, MXNet builds it and links it beside the compiler's own OpenMP runtime
  3rdparty/onnx-tensorrt: USE_TENSORRT
  3rdparty/ps-lite: USE_DIST_KVSTORE
  3rdparty/nvidia_cub: USE_CUDA
  3rdparty/tvm/*: USE_TVM_OP

# A function that the library will call if the option is on. A trial link looks for it before anything is compiled.
functions:
  USE_BLAS: cblas_sgemm
  USE_LAPACK: spotrf_
  USE_OPENCV: _ZN2cv8imdecodeERKNS_11_InputArrayEi
  USE_CUDA: cudaMalloc
  USE_CUDNN: cudnnGetVersion

# The feature by which a compiled library shows that an option took effect.
features:
  USE_CUDA: CUDA
  USE_CUDNN: CUDNN
  USE_MKLDNN: MKLDNN
  USE_ONEDNN: ONEDNN
  USE_OPENMP: OPENMP
  USE_OPENCV: OPENCV
  USE_LAPACK: LAPACK
