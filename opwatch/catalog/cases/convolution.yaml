- ops: [Convolution]
  quick: [Convolution]
  values: {data: signed, weight: weights}
  cases:
    - {data: [1, 32, 28, 28], weight: [32, 32, 3, 3], bias: [32], kernel: [3, 3], pad: [1, 1], num_filter: 32}
    # ResNet's stem, a 3x3 and a 1x1 layer
    - {data: [4, 3, 224, 224], weight: [64, 3, 7, 7], kernel: [7, 7], stride: [2, 2], pad: [3, 3], num_filter: 64,
       no_bias: true}
    - {data: [8, 64, 56, 56], weight: [64, 64, 3, 3], kernel: [3, 3], pad: [1, 1], num_filter: 64, no_bias: true}
    - {data: [4, 256, 14, 14], weight: [1024, 256, 1, 1], kernel: [1, 1], num_filter: 1024, no_bias: true}
    # MobileNet's depthwise layer
    - {data: [1, 128, 28, 28], weight: [128, 1, 3, 3], kernel: [3, 3], pad: [1, 1], num_filter: 128, num_group: 128,
       no_bias: true}
    - {data: [8, 32, 256], weight: [64, 32, 3], bias: [64], kernel: [3], num_filter: 64}
- ops: [Deconvolution]
  values: {data: signed, weight: weights}
  cases:
    - {data: [4, 64, 16, 16], weight: [64, 32, 4, 4], kernel: [4, 4], stride: [2, 2], pad: [1, 1], num_filter: 32,
       no_bias: true}
    - {data: [8, 32, 128], weight: [32, 16, 3], kernel: [3], num_filter: 16, no_bias: true}
