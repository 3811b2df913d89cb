# The pinned toolchain: conda-forge's packages by name, version and build. recipes.yaml says which sets a source gets.
# Exactly these are installed, and no dependency besides. That leaves out what only OpenCV's windows and video need.
# A change here gives every build that uses the set a new id, and compiles it again.

# GCC 8.5 compiles every file of MXNet 1.9.1, has the C++17 that 2.0 needs, and is the last that CUDA 10.1 takes.
# CMake 3 still reads the bundled projects that ask for 2.8. The system root is glibc 2.17's, so builds run on old hosts.
gcc8:
  - _openmp_mutex ==4.5 20_gnu
  - binutils_impl_linux-64 ==2.40 ha1999f0_7
  - bzip2 ==1.0.8 hda65f42_10
  - c-ares ==1.34.8 hebe6cf0_2
  - ca-certificates ==2026.10.18 hbd8a1cb_0
  - ccache ==4.10.1 h065aff2_0
  - cmake ==3.25.3 h077f3f9_0
  - gcc_impl_linux-64 ==8.5.0 hef569ad_19
  - gxx_impl_linux-64 ==8.5.0 hef569ad_19
  - jasper ==1.900.1 h07fcdf6_1006
  - jpeg ==9e h0b41bf4_3
  - kernel-headers_linux-64 ==3.10.0 he073ed8_18
  - keyutils ==1.6.3 h7cc23a3_1
  - krb5 ==1.21.3 h659f571_0
  - ld_impl_linux-64 ==2.40 hf3520f5_7
  - lerc ==4.2.0 hdb68285_0
  - libblas ==3.11.0 5_h4a7cf45_openblas
  - libcblas ==3.11.0 5_h0358290_openblas
  - libcurl ==8.8.0 hca28451_1
  - libdeflate ==1.25 hd45a770_1
  - libedit ==3.1.20260512 pl5321h373387f_0
  - libev ==4.33 h280c20c_3
  - libexpat ==2.8.5 hd2095e1_0
  - libgcc ==16.2.0 ha9f2e26_7
  - libgcc-devel_linux-64 ==8.5.0 ha5d7ed8_19
  - libgcc-ng ==16.2.0 h69a702a_7
  - libgfortran ==16.2.0 h69a702a_7
  - libgfortran-ng ==16.2.0 h69a702a_7
  - libgfortran5 ==16.2.0 h6b99dfc_7
  - libgomp ==16.2.0 he0feb66_7
  - libhiredis ==1.0.2 h2cc385e_0
  - liblapack ==3.11.0 5_h47877c9_openblas
  - liblapacke ==3.11.0 5_h6ae95b6_openblas
  - liblzma ==5.8.3 hb03c661_1
  - libnghttp2 ==1.58.0 h47da74e_1
  - libopenblas ==0.3.30 pthreads_h94d23a6_4
  - libopencv ==4.2.0 py38_7
  - libpng ==1.6.43 h2797004_0
  - libsanitizer ==8.5.0 hb70a093_19
  - libssh2 ==1.11.0 h0841786_0
  - libstdcxx ==16.2.0 h934c35e_7
  - libstdcxx-devel_linux-64 ==8.5.0 ha5d7ed8_19
  - libstdcxx-ng ==16.2.0 hdf11a46_7
  - libtiff ==4.4.0 h82bc61c_5
  - libuv ==1.52.1 h280c20c_1
  - libwebp-base ==1.6.0 hd42ef1d_1
  - libzlib ==1.2.13 h4ab18f5_6
  - ncurses ==6.6 hdb14827_1
  - ninja ==1.13.2 h171cf75_1
  - openblas ==0.3.30 pthreads_h6ec200e_4
  - openssl ==3.6.5 h781a0a9_0
  - patchelf ==0.17.2 h58526e2_0
  - rhash ==1.4.3 hd590300_2
  - sysroot_linux-64 ==2.17 h0157908_18
  - zstd ==1.5.6 ha6fb4c9_0

fortran8:
  - gfortran_impl_linux-64 ==8.5.0 he8db0d4_19

cudnn7:
  - cudnn ==7.6.5.32 hc0a50b0_1
