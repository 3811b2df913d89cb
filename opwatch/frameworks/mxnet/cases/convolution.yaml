- ops: [Convolution]
  tf32: true
  quick: [Convolution]
  values: &layer {data: signed, weight: weights}
  cases:
    - {data: [1, 32, 28, 28], weight: [32, 32, 3, 3], bias: [32], kernel: [3, 3], pad: [1, 1], num_filter: 32}
    - &sized {data: [B, C, H, W], weight: [C, C, 3, 3], bias: [C], kernel: [3, 3], pad: [1, 1], num_filter: C}
    # ResNet's stem, a 3x3 and a 1x1 layer
    - {data: [4, 3, 224, 224], weight: [64, 3, 7, 7], kernel: [7, 7], stride: [2, 2], pad: [3, 3], num_filter: 64,
       no_bias: true}
    - {data: [8, 64, 56, 56], weight: [64, 64, 3, 3], kernel: [3, 3], pad: [1, 1], num_filter: 64, no_bias: true}
    - {data: [4, 256, 14, 14], weight: [1024, 256, 1, 1], kernel: [1, 1], num_filter: 1024, no_bias: true}
    # MobileNet's depthwise layer, DeepLab's dilated one and C3D's first
    - {data: [1, 128, 28, 28], weight: [128, 1, 3, 3], kernel: [3, 3], pad: [1, 1], num_filter: 128, num_group: 128,
       no_bias: true}
    - {data: [1, 64, 33, 33], weight: [64, 64, 3, 3], kernel: [3, 3], dilate: [2, 2], num_filter: 64, no_bias: true}
    - {data: [1, 3, 8, 28, 28], weight: [64, 3, 3, 3, 3], kernel: [3, 3, 3], num_filter: 64, no_bias: true}
    - {data: [8, 32, 256], weight: [64, 32, 3], bias: [64], kernel: [3], num_filter: 64}
- ops: [Deconvolution]
  tf32: true
  values: *layer
  cases:
    # DCGAN's generator
    - {data: [4, 64, 16, 16], weight: [64, 32, 4, 4], kernel: [4, 4], stride: [2, 2], pad: [1, 1], num_filter: 32,
       no_bias: true}
    - {data: [B, C, H, W], weight: [C, C, 3, 3], kernel: [3, 3], num_filter: C, no_bias: true}
    - {data: [8, 32, 128], weight: [32, 16, 3], kernel: [3], num_filter: 16, no_bias: true}
- ops: [Convolution_v1]
  tf32: true
  values: *layer
  sizes: {B: [1, 1, 3]}
  cases: [*sized]
- ops: [contrib.DeformableConvolution]
  tf32: true
  values: *layer
  sizes: {C: [8, 2, 3]}
  cases:
    - {data: [1, C, H, W], offset: [1, 18, H, W], weight: [C, C, 3, 3], kernel: [3, 3], pad: [1, 1], num_filter: C,
       no_bias: true}
- ops: [contrib.ModulatedDeformableConvolution]
  tf32: true
  backward: false  # GPU only
  values: *layer
  sizes: {C: [8, 2, 3]}
  cases:
    - {data: [1, C, H, W], offset: [1, 18, H, W], mask: [1, 9, H, W], weight: [C, C, 3, 3], kernel: [3, 3], pad: [1, 1],
       num_filter: C, no_bias: true}
- ops: [im2col]
  cases: [{data: [1, C, H, W], kernel: [3, 3], pad: [1, 1]}]
- ops: [col2im]
  cases: [{data: [1, 9*C, H*W], output_size: [H, W], kernel: [3, 3], pad: [1, 1]}]
- ops: [Correlation]
  cases: [{data1: [1, C, H, W], data2: [1, C, H, W], max_displacement: 1, pad_size: 1}]
