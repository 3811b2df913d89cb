# Registered operators that no case runs, and why.
_NoGradient: A marker in gradient graphs, with no kernel
_CrossDeviceCopy: A marker for a copy between devices in a symbolic graph, with no kernel
_CustomFunction: Only records an autograd.Function in the graph; it has no forward kernel
_CachedOpThreadSafe: Can be created only through the C and C++ inference API
_Native: Needs a pointer to the callbacks of the deprecated NumpyOp; Custom replaced it
_NDArray: Needs a pointer to the callbacks of the deprecated NDArrayOp; Custom replaced it
_cond: Takes its branches as subgraphs, so it cannot be called by itself; its time is theirs
_foreach: Takes its body as a subgraph, so it cannot be called by itself; its time is the body's
_while_loop: Takes its condition and body as subgraphs, so it cannot be called by itself; its time is theirs
_cvimread: Reads a file, so its time is the disk's and the image codec's
_cvimdecode: Needs an encoded image, and its time is the image codec's
_imdecode: The deprecated form of _cvimdecode, which needs an encoded image
_contrib_fft: GPU only
_contrib_ifft: GPU only
_contrib_count_sketch: GPU only
_contrib_dgl_graph_compact: Accepts only the output of a neighbour sampler, whose size is random
BatchNorm_v1: Deprecated; its Python function has no arguments for the running statistics that it needs
IdentityAttachKLSparseReg: Its moving average is an auxiliary state that no imperative call can supply
_zeros_without_dtype: Takes its type from a symbolic graph's inference, and its Python function cannot give it one
_sg_mkldnn_selfatt_qk: Made by MKL-DNN's graph pass for attention, and crashes when called by itself
_sg_mkldnn_selfatt_valatt: Made by MKL-DNN's graph pass for attention, and crashes when called by itself
_contrib_quantized_elemwise_mul: Its shape inference fails outside a quantised symbolic graph
