- ops: [Pooling]
  picks: windows
  quick: [Pooling]
  values: {data: distinct}
  cases:
    - {data: [1, 64, 56, 56], kernel: [2, 2], stride: [2, 2], pool_type: max}
    - &sized {data: [B, C, H, W], kernel: [2, 2], stride: [2, 2], pool_type: avg}
    # ResNet's first and last
    - {data: [4, 64, 112, 112], kernel: [3, 3], stride: [2, 2], pad: [1, 1], pool_type: max}
    - {data: [4, 2048, 7, 7], kernel: [7, 7], global_pool: true, pool_type: avg}
    - {data: [1, 64, 55, 55], kernel: [3, 3], stride: [2, 2], pool_type: sum, pooling_convention: full}
    - {data: [8, 32, 256], kernel: [3], pool_type: max}
    - {data: [1, 16, 8, 28, 28], kernel: [2, 2, 2], stride: [2, 2, 2], pool_type: max}
- ops: [Pooling_v1]
  cases: [*sized]
- ops: [contrib.AdaptiveAvgPooling2D]
  cases: [{data: [B, C, H, W], output_size: [3, 3]}]
- ops: [UpSampling]
  cases: [{data: [[1, C, H, W]], scale: 2, sample_type: nearest}]
- ops: [contrib.BilinearResize2D]
  cases: [{data: [1, C, H, W], height: 2*H, width: 2*W}]
