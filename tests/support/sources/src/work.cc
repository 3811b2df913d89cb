// The operator `work`: it copies its input, and takes as long as cost.cc says. loops/list.h can name more operators.
#include <cstring>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Names = std::unordered_map<std::string, std::string>;
using Kernel = void(const float* in, float* out, long n);

template <Kernel kernel>
static bool Register(const char* name) {
  Registry<CustomOp>::get()
      ->add(name)
      .setForward(
          [](const Names&, std::vector<MXTensor>* in, std::vector<MXTensor>* out, const OpResource&) {
            kernel(in->front().data<float>(), out->front().data<float>(), in->front().size());
            return MX_SUCCESS;
          },
          "cpu")
      .setParseAttrs([](const Names&, int* in, int* out) { return *in = *out = 1, MX_SUCCESS; })
      .setInferType([](const Names&, std::vector<int>* in, std::vector<int>* out) { return *out = *in, MX_SUCCESS; })
      .setInferShape([](const Names&, auto* in, auto* out) { return *out = *in, MX_SUCCESS; });
  return true;
}

void Spin();

void Work(const float* in, float* out, long n) {
  Spin();
  std::memcpy(out, in, n * sizeof(float));
}
static bool has_work = Register<Work>("work");

#if __has_include("loops/list.h")
#define LOOP(name) \
  Kernel name;     \
  static bool has_##name = Register<name>(#name);
#include "loops/list.h"
#endif

MXReturnValue initialize(int) { return MX_SUCCESS; }
