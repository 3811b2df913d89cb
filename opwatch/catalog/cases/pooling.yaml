- ops: [Pooling]
  quick: [Pooling]
  values: {data: distinct}
  cases:
    - {data: [1, 64, 56, 56], kernel: [2, 2], stride: [2, 2], pool_type: max}
    - {data: [4, 64, 112, 112], kernel: [3, 3], stride: [2, 2], pad: [1, 1], pool_type: max}
    - {data: [4, 64, 56, 56], kernel: [2, 2], stride: [2, 2], pool_type: avg}
    - {data: [4, 2048, 7, 7], kernel: [7, 7], global_pool: true, pool_type: avg}
    - {data: [8, 32, 256], kernel: [3], pool_type: max}
- ops: [UpSampling]
  cases:
    - {data: [[1, 32, 28, 28]], scale: 2, sample_type: nearest}
