// The operator `work`: it copies its input, and takes as long as cost.cc says.
#include <cstring>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Names = std::unordered_map<std::string, std::string>;

void Spin();

REGISTER_OP(work)
    .setForward(
        [](const Names&, std::vector<MXTensor>* in, std::vector<MXTensor>* out, const OpResource&) {
          Spin();
          std::memcpy(out->front().data_ptr, in->front().data_ptr, in->front().size() * sizeof(float));
          return MX_SUCCESS;
        },
        "cpu")
    .setParseAttrs([](const Names&, int* in, int* out) { return *in = *out = 1, MX_SUCCESS; })
    .setInferType([](const Names&, std::vector<int>* in, std::vector<int>* out) { return *out = *in, MX_SUCCESS; })
    .setInferShape([](const Names&, auto* in, auto* out) { return *out = *in, MX_SUCCESS; });

MXReturnValue initialize(int) { return MX_SUCCESS; }
