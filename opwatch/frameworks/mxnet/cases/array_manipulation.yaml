- ops: [transpose]
  quick: [transpose]
  cases:
    - {data: [256, 256]}
    - {data: [M, N]}
    - {data: [1024, 1024]}
    - {data: [4, 64, 56, 56], axes: [0, 2, 3, 1]}
- ops: [concat]
  quick: [concat]
  cases:
    - {data: [[1, 64, 28, 28], [1, 64, 28, 28]], dim: 1}
    - {data: [[M, N], [M, N], [M, N]], dim: 1}
    - {data: [[512, 512], [512, 512]], dim: 0}
- ops: [stack]
  cases:
    - {data: [[M, N], [M, N]], axis: 1}
    - {data: [[256, 256], [256, 256]], axis: 0}
- ops: [split]
  cases:
    - {data: [M, 2*N], num_outputs: 2, axis: 1}
    - {data: [512, 512], num_outputs: 4, axis: 0}
- ops: [split_v2]
  cases: [{ary: [M, N], indices_or_sections: [1, 3]}]
- ops: [reshape]
  cases: [{data: [M, N], shape: [-1]}]
- ops: [reshape_like]
  cases: [{lhs: [M, N], rhs: [N, M]}]
- ops: [flatten, squeeze]
  cases: [{data: [M, 1, N]}]
- ops: [identity, stop_gradient]
  cases: &matrices [{data: [M, N]}]
- ops: [zeros_like, ones_like, shape_array, size_array, contrib.index_array, contrib.arange_like]
  backward: false
  cases: *matrices
- ops: [_copyto]
  backward: false
  cases: [{data: [M, N], out: [M, N]}]
- ops: [_identity_with_attr_like_rhs]
  cases: [{lhs: [M, N], rhs: [M, N]}]
- ops: [expand_dims, flip]
  cases:
    - {data: [M, N], axis: 1}
    - {data: [256, 256], axis: 0}
- ops: [swapaxes]
  cases: [{data: [B, C, H, W], dim1: 1, dim2: 3}]
- ops: [tile]
  cases: [{data: [S, S], reps: [2, 2]}]
- ops: [repeat]
  cases:
    - {data: [S, S], repeats: 2, axis: 1}
    - {data: [128, 128], repeats: 4, axis: 0}
- ops: [broadcast_to]
  cases: [{data: [1, N], shape: [M, N]}]
- ops: [broadcast_axis]
  cases: [{data: [S, 1], axis: 1, size: S}]
- ops: [broadcast_like]
  cases: [{lhs: [1, N], rhs: [M, N]}]
- ops: [pad]
  cases:
    - {data: [B, C, H, W], mode: constant, pad_width: &border [0, 0, 0, 0, 1, 1, 1, 1]}
    - {data: [1, 32, 56, 56], mode: reflect, pad_width: *border}
    - {data: [1, 32, 56, 56], mode: edge, pad_width: *border}
- ops: [depth_to_space]
  cases: [{data: [1, 4*C, H, W], block_size: 2}]
- ops: [space_to_depth]
  sizes: {C: [32, 4, 9]}
  cases: [{data: [1, C, 2*H, 2*W], block_size: 2}]
- ops: [diag]
  cases:
    - {data: [M, N]}
    - {data: [256], k: 1}
- ops: [Crop]
  cases: [{data: [[B, C, 2*H, W]], h_w: [H, W], center_crop: true}]
- ops: [_rnn_param_concat]
  cases: [{data: [[L], [L]], dim: 0}]

# Constructors
- ops: [zeros, ones]
  backward: false
  cases: [{shape: [M, N]}]
- ops: [full]
  backward: false
  cases: [{shape: [M, N], val: 2}]
- ops: [_set_value]
  backward: false
  cases: [{out: [M, N], src: 2}]
- ops: [eye]
  backward: false
  cases: [{N: S}]
- ops: [arange]
  backward: false
  cases: [{start: 0, stop: L}]
- ops: [linspace]
  backward: false
  cases: [{start: 0, stop: 1, num: L}]
