- ops: [torch.sparse.mm]
  tf32: true
  quick: [torch.sparse.mm]
  values: {sparse: positive csr}
  backward: false
  cases: [{sparse: [1024, 1024], dense: [1024, 64]}]
  gpu: [{sparse: [S, S], dense: [S, 512]}]
- ops: [torch.Tensor.to_dense]
  values: {input: positive csr}
  backward: false
  cases: &matrix [{input: [512, 512]}]
  gpu: [{input: [S, S]}]
- ops: [torch.sparse.sum]
  values: {input: positive row_sparse}
  backward: false
  cases: *matrix
- ops: [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr]
  values: {input: binary}
  backward: false
  cases: [{input: [256, 256]}]
  gpu: [{input: [M, N]}]
