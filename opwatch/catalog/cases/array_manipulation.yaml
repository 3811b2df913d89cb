- ops: [transpose]
  quick: [transpose]
  cases:
    - {data: [256, 256]}
    - {data: [1024, 1024]}
    - {data: [4, 64, 56, 56], axes: [0, 2, 3, 1]}
- ops: [concat]
  quick: [concat]
  cases:
    - {data: [[1, 64, 28, 28], [1, 64, 28, 28]], dim: 1}
    - {data: [[10000, 1], [10000, 1], [10000, 1]], dim: 1}
- ops: [stack]
  cases:
    - {data: [[256, 256], [256, 256]], axis: 1}
- ops: [split]
  cases:
    - {data: [64, 2048], num_outputs: 4, axis: 1}
- ops: [reshape]
  cases:
    - {data: [4, 4], shape: [2, 8]}
    - {data: [1024, 1024], shape: [512, -1]}
- ops: [flatten]
  cases: &maps
    - {data: [2, 2, 2]}
    - {data: [32, 64, 14, 14]}
- ops: [zeros_like]
  backward: false
  cases: *maps
- ops: [expand_dims, flip]
  cases:
    - {data: [4, 4], axis: 0}
    - {data: [512, 512], axis: 1}
- ops: [swapaxes]
  cases:
    - {data: [32, 64, 128], dim1: 0, dim2: 2}
- ops: [tile]
  cases:
    - {data: [128, 128], reps: [2, 2]}
- ops: [repeat]
  cases:
    - {data: [128, 128], repeats: 4, axis: 1}
- ops: [broadcast_to]
  cases:
    - {data: [1, 512], shape: [512, 512]}
- ops: [pad]
  cases:
    - {data: [1, 32, 56, 56], mode: constant, pad_width: [0, 0, 0, 0, 1, 1, 1, 1]}
- ops: [depth_to_space, space_to_depth]
  cases:
    - {data: [1, 64, 32, 32], block_size: 2}
