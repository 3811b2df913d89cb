# Calls that should cost about the same. Their cases are part of the full suite.

# Each is the other's gradient. The shapes are from XLA's benchmark of this pair.
- name: strided against transposed 1-D convolution
  first:
    op: torch.nn.functional.conv1d
    inputs: {input: [16, 1, 25600], weight: [129, 1, 256], stride: 64, padding: 96}
    backward: false
  second:
    op: torch.nn.functional.conv_transpose1d
    inputs: {input: [16, 129, 400], weight: [129, 1, 256], stride: 64, padding: 96}
    backward: false

- name: convolution, contiguous against channels_last
  first: {op: torch.nn.functional.conv2d, inputs: {input: [1, 128, 28, 28], weight: [128, 128, 1, 1]}}
  second:
    op: torch.nn.functional.conv2d
    inputs: {input: [1, 128, 28, 28], weight: [128, 128, 1, 1], layout: channels_last}

- name: a sum along rows against along columns
  first: {op: torch.sum, inputs: {input: [512, 512], dim: 1}}
  second: {op: torch.sum, inputs: {input: [512, 512], dim: 0}}

- name: a square as a power against as a product
  first: {op: torch.pow, inputs: {input: [512, 512], exponent: 2}}
  second: {op: torch.mul, inputs: {input: [512, 512], other: [512, 512]}}
