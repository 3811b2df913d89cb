# Calls that should cost about the same. Their cases are part of the full suite.

# Each is the other's gradient. The shapes are from XLA's benchmark of this pair.
- name: strided against transposed 1-D convolution
  first:
    op: Convolution
    inputs: {data: [16, 1, 25600], weight: [129, 1, 256], kernel: [256], stride: [64], pad: [96], num_filter: 129,
             no_bias: true}
    backward: false
  second:
    op: Deconvolution
    inputs: {data: [16, 129, 400], weight: [129, 1, 256], kernel: [256], stride: [64], pad: [96], num_filter: 1,
             no_bias: true}
    backward: false

- name: convolution, NCHW against NHWC
  first:
    op: Convolution
    inputs: {data: [1, 64, 28, 28], weight: [64, 64, 3, 3], kernel: [3, 3], num_filter: 64, no_bias: true}
  second:
    op: Convolution
    inputs: {data: [1, 28, 28, 64], weight: [64, 3, 3, 64], kernel: [3, 3], num_filter: 64, no_bias: true, layout: NHWC}
- name: pooling, NCHW against NHWC
  first: {op: Pooling, inputs: {data: [1, 64, 56, 56], kernel: [2, 2], stride: [2, 2], pool_type: max}}
  second: {op: Pooling, inputs: {data: [1, 56, 56, 64], kernel: [2, 2], stride: [2, 2], pool_type: max, layout: NHWC}}
- name: batch normalisation, NCHW against NHWC
  first:
    op: BatchNorm
    inputs: {data: [1, 64, 56, 56], gamma: [64], beta: [64], moving_mean: [64], moving_var: [64]}
  second:
    op: BatchNorm
    inputs: {data: [1, 56, 56, 64], gamma: [64], beta: [64], moving_mean: [64], moving_var: [64], axis: 3}

- name: transpose against its own gradient
  first: &transpose {op: transpose, inputs: {data: [512, 512]}}
  second: {<<: *transpose, phase: backward}
- name: split against the gradient of concat
  first: {op: split, inputs: {data: [512, 1024], num_outputs: 2, axis: 1}}
  second: {op: concat, inputs: {data: [[512, 512], [512, 512]], dim: 1}, phase: backward}
- name: sum against the gradient of broadcast_to
  first: {op: sum, inputs: {data: [512, 512], axis: 0}}
  second: {op: broadcast_to, inputs: {data: [1, 512], shape: [512, 512]}, phase: backward}

- name: addition, nd against np
  first: {op: elemwise_add, inputs: {lhs: [512, 512], rhs: [512, 512]}}
  second: {op: np.add, inputs: {x1: [512, 512], x2: [512, 512]}}
- name: dispatch, nd against np
  first: {op: elemwise_add, inputs: {lhs: [4, 4], rhs: [4, 4]}}
  second: {op: np.add, inputs: {x1: [4, 4], x2: [4, 4]}}
- name: sum, nd against np
  first: {op: sum, inputs: {data: [256, 256], axis: 1}}
  second: {op: np.sum, inputs: {a: [256, 256], axis: 1}}
- name: matrix product, nd against np
  first: {op: dot, inputs: {lhs: [256, 256], rhs: [256, 256]}}
  second: {op: np.matmul, inputs: {a: [256, 256], b: [256, 256]}}
