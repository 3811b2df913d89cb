- ops: [torch.sum, torch.mean]
  quick: [torch.sum]
  layouts: [transposed, sliced]
  dtypes: [bfloat16]
  cases:
    - {input: [M, N], dim: 1}
    - {input: [256, 768], dim: 0}
    - {input: [256, 768]}
    - {input: [4, 64, 28, 28], dim: [2, 3]}
- ops: [torch.Tensor.sum]
  backward: false
  dtypes: [int8, int32, int64]
  cases: [{input: [256, 768], dim: -1}]
  gpu: [{input: [M, N], dim: -1}]
- ops: [torch.amax, torch.amin, torch.max, torch.min]
  values: &distinct {input: distinct}
  cases: &axes
    - {input: [256, 768], dim: 1}
    - {input: [256, 768], dim: 0}
  gpu: [{input: [M, N], dim: 1}]
- ops: [torch.argmax, torch.argmin]
  quick: [torch.argmax]
  values: *distinct
  backward: false
  cases:
    - {input: [8, 32000], dim: 1}
    - {input: [256, 768], dim: 0}
  gpu: [{input: [256, 32000], dim: 1}]
- ops: [torch.var, torch.std, torch.logsumexp, torch.cumsum, torch.nansum, torch.linalg.vector_norm]
  cases: *axes
  gpu: [{input: [M, N], dim: 1}]
- ops: [torch.prod, torch.cumprod]
  values: {input: near_one}
  cases: *axes
  gpu: [{input: [M, N], dim: 1}]
- ops: [torch.any, torch.all, torch.count_nonzero]
  values: {input: binary bool}
  backward: false
  cases: *axes
  gpu: [{input: [M, N], dim: 1}]
- ops: [torch.bincount]
  values: {input: below:1000 int64}
  backward: false
  cases: [{input: [65536]}]
  gpu: [{input: [M*N]}]
- ops: [torch.histc]
  values: {input: counting}
  backward: false
  cases: [{input: [65536], bins: 64}]
  gpu: [{input: [M*N], bins: 64}]
