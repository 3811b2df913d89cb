// A call into each library that the options ask for, so that all of them are linked and loaded.
#include <omp.h>
#ifdef WITH_BLAS
#include <cblas.h>
#endif
#ifdef WITH_OPENCV
#include <opencv2/imgcodecs.hpp>
#endif
#ifdef WITH_CUDNN
#include <cudnn.h>
#define STATIC_ASSERT_CUDNN_VERSION_GE(least) static_assert(CUDNN_VERSION >= least, "cuDNN is too old")
STATIC_ASSERT_CUDNN_VERSION_GE(7000);
#endif

extern "C" {
int from_intgemm(), from_mkldnn(), from_openmp(), cublasGetProperty(int, int*);
void spotrf_(const char*, int*, float*, int*, int*);

// Returns 16, if the libraries compute.
float UseLibraries() {
  int never_read = 0;  // a warning
  float value = 4 + from_intgemm();
  int one = 1, status = omp_get_max_threads() - omp_get_max_threads();
#ifdef WITH_LAPACK
  float square = 16;
  spotrf_("L", &one, &square, &one, &status);
  value = square;
#endif
#ifdef WITH_BLAS
  status += cblas_sdot(1, &value, 1, &value, 1) != 16;
#endif
#ifdef WITH_OPENCV
  std::vector<uchar> encoded;
  cv::imencode(".bmp", cv::Mat::zeros(8, 8, CV_8UC3), encoded);
  status += cv::imdecode(encoded, cv::IMREAD_COLOR).rows != 8;
#endif
#ifdef WITH_MKLDNN
  status += from_mkldnn();
#endif
#ifdef WITH_BUNDLED_OPENMP
  status += from_openmp();
#endif
#ifdef WITH_CUDNN
  status += cudnnGetVersion() != CUDNN_VERSION;
#endif
#ifdef WITH_CUDA
  status += cublasGetProperty(0, &one);
#endif
  return status ? 0 : value * value;
}
}
