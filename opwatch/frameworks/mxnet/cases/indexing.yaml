- ops: [take]
  quick: [take]
  values: {indices: "below:a[axis=0]"}
  cases:
    - {a: [1000, 128], indices: [512]}
    - {a: [M, N], indices: [M]}
    - {a: [256, 1024], indices: [256], axis: 1}
- ops: [batch_take]
  values: {indices: "below:a[1] int32"}
  backward: false
  cases: [{a: [M, N], indices: [M]}]
- ops: [Embedding]
  values: {data: "below:input_dim"}
  cases:
    - {data: [32, 128], weight: [10000, 128], input_dim: 10000, output_dim: 128}  # a word-level language model
    - {data: [M], weight: [M, N], input_dim: M, output_dim: N}
- ops: [pick]
  values: {index: "below:data[axis=-1]"}
  cases:
    - {data: [1024, 1024], index: [1024], axis: 1}
    - {data: [4, 4], index: [4], axis: 0}
    - {data: [10007, 1], index: [10007], axis: 1}
  gpu: [{data: [256*M, 8], index: [256*M], axis: 1}]
- ops: [one_hot]
  values: {indices: "below:depth"}
  backward: false
  cases: [{indices: [M], depth: N}]
- ops: [_onehot_encode]
  values: {lhs: "below:rhs[1]"}
  backward: false
  cases: [{lhs: [M], rhs: [M, N], out: [M, N]}]
- ops: [fill_element_0index]
  values: {rhs: "below:lhs[1]"}
  backward: false
  cases: [{lhs: [M, N], mhs: [M], rhs: [M]}]
- ops: [gather_nd]
  values: {indices: "below:data[0]"}
  cases: [{data: [S, S], indices: [2, 40*S]}]
- ops: [scatter_nd]
  values: {indices: counting}
  cases: [{data: [M, N], indices: [1, M], shape: [2*M, N]}]
- ops: [_scatter_set_nd]
  values: {indices: counting}
  backward: false
  cases: [{lhs: [M, N], rhs: [M, N], indices: [1, M], shape: [M, N], out: lhs}]
- ops: [contrib.index_copy]
  values: {index_vector: counting}
  cases: [{old_tensor: [2*M, N], index_vector: [M], new_tensor: [M, N]}]
- ops: [where]
  values: {condition: binary}
  cases:
    - {condition: [M, N], x: [M, N], y: [M, N]}
    - {condition: [512], x: [512, 512], y: [512, 512]}
- ops: [contrib.boolean_mask]
  values: {index: binary}
  cases: [{data: [M, N], index: [M]}]
- ops: [slice]
  cases:
    - {data: [1024, 1024], begin: [100, 100], end: [900, 900]}
    - {data: [M, N], begin: [1, 0], end: [M, N], step: [2, 1]}
- ops: [slice_axis]
  cases:
    - {data: [32, 128, 256], axis: 1, begin: 0, end: 64}
    - {data: [M, 2*N], axis: 1, begin: 0, end: N}
- ops: [slice_like]
  cases: [{data: [2*M, N], shape_like: [M, N]}]
- ops: [_slice_assign]
  backward: false
  cases: [{lhs: [2*M, N], rhs: [M, N], begin: [0, 0], end: [M, N]}]
- ops: [_slice_assign_scalar]
  backward: false
  cases: [{data: [2*M, N], scalar: 2, begin: [0, 0], end: [M, N]}]
- ops: [ravel_multi_index]
  values: {data: "below:10"}
  backward: false
  cases: [{data: [2, L], shape: [10, 10]}]
- ops: [unravel_index]
  values: {data: "below:100"}
  backward: false
  cases: [{data: [L], shape: [10, 10]}]
