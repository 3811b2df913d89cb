- ops: [sparse.dot]
  tf32: true
  quick: [sparse.dot]
  values: {lhs: positive csr}
  cases:
    - {lhs: [M, 2*S], rhs: [2*S, C]}
    - {lhs: [512, 2048], rhs: [512, 32], transpose_a: true}
- ops: [sparse.cast_storage]
  values: {data: binary}
  backward: false
  cases:
    - {data: [M, N], stype: csr}
    - {data: [512, 512], stype: row_sparse}
- &rows
  ops: [sparse.abs, sparse.square, sparse.sqrt, sparse.zeros_like]
  values: {data: positive row_sparse, lhs: positive row_sparse, rhs: positive row_sparse, args: positive row_sparse,
           indices: counting int64}
  backward: false
  cases: [{data: [M, N]}]
- {<<: *rows, ops: [sparse.elemwise_add, sparse.elemwise_mul], cases: [{lhs: [M, N], rhs: [M, N]}]}
- {<<: *rows, ops: [sparse.add_n], cases: [{args: [[M, N], [M, N], [M, N]]}]}
- {<<: *rows, ops: [sparse.retain], cases: [{data: [2*M, N], indices: [M]}]}
- {<<: *rows, ops: [_square_sum], cases: [{data: [M, N], axis: 1}]}
- {<<: *rows, ops: [_scatter_plus_scalar, _scatter_minus_scalar], cases: [{data: [M, N], scalar: 2}]}
- {<<: *rows, ops: [_scatter_elemwise_div], values: {lhs: positive row_sparse}, cases: [{lhs: [M, N], rhs: [M, N]}]}
- &compressed
  ops: [sparse.sum, sparse.mean]
  values: {data: positive csr, lhs: positive csr, u: "below:data[0]", v: "below:data[1]"}
  backward: false
  cases:
    - {data: [M, N], axis: 1}
    - {data: [512, 512], axis: 0}
- {<<: *compressed, ops: [sparse.slice], cases: [{data: [M, N], begin: [1, 0], end: [M, N]}]}
- {<<: *compressed, ops: [sparse.broadcast_mul], cases: [{lhs: [M, N], rhs: [M, 1]}]}
- {<<: *compressed, ops: [contrib.getnnz], cases: [{data: [M, N], axis: 1}]}
- {<<: *compressed, ops: [contrib.edge_id], cases: [{data: [S, S], u: [16*S], v: [16*S]}]}
- ops: [sparse.Embedding, contrib.SparseEmbedding]
  values: {data: "below:input_dim", weight: positive row_sparse}
  backward: false
  cases: [{data: [M], weight: [M, N], input_dim: M, output_dim: N}]

# Updates of the rows that a sparse gradient touches
- &update
  ops: [sparse.sgd_update]
  values: {grad: signed row_sparse}
  backward: false
  updates_inputs: true
  cases: [{weight: [M, N], grad: [M, N], out: weight, lr: 0.01}]
- {<<: *update, ops: [sparse.adagrad_update], cases: [{weight: [M, N], grad: [M, N], history: [M, N], out: weight, lr: 0.01}]}
- <<: *update
  ops: [sparse.adam_update]
  cases: [{weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], out: weight, lr: 0.01}]

# Graphs, as matrices of edge ids
- &graph
  ops: [contrib.dgl_adjacency]
  values: {data: "lengths:1000 int64 csr", args0: "lengths:1000 int64 csr", args2: counting int64}
  backward: false
  cases: [{data: [S, S]}]
- {<<: *graph, ops: [contrib.dgl_subgraph], cases: [{args0: [2*S, 2*S], args2: [S], return_mapping: false}]}
- <<: *graph
  ops: [contrib.dgl_csr_neighbor_uniform_sample]
  check: shape
  uninitialised: true  # its padding
  cases: [{args0: [2*S, 2*S], args2: [S], num_hops: 1, num_neighbor: 2, max_num_vertices: 2*S}]
- <<: *graph
  ops: [contrib.dgl_csr_neighbor_non_uniform_sample]
  check: shape
  uninitialised: true
  cases: [{args0: [2*S, 2*S], args1: [2*S], args2: [S], num_hops: 1, num_neighbor: 2, max_num_vertices: 2*S}]
