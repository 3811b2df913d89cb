- ops: [torch.sort]
  picks: values
  quick: [torch.sort]
  values: &distinct {input: distinct}
  layouts: [transposed]
  cases:
    - {input: [16, 1000]}
    - {input: [32000], descending: true}
    - {input: [4, 4]}
  gpu: [{input: [2048, 1000]}]
- ops: [torch.argsort]
  picks: indices
  values: *distinct
  backward: false
  dtypes: [int32, int64]
  cases: [{input: [65536], stable: true}]
  gpu: [{input: [4000000], stable: true}]
- ops: [torch.topk]
  picks: values
  quick: [torch.topk]
  tolerance: 0  # the largest values lie close together, and are only copied
  values: *distinct
  cases:
    - {input: [8, 32000], k: 50}
    - {input: [256, 1000], k: 5}
  gpu: [{input: [128, 32000], k: 50}]
- ops: [torch.kthvalue]
  picks: values
  values: *distinct
  cases: [{input: [64, 1000], k: 100}]
  gpu: [{input: [4096, 1000], k: 100}]
- ops: [torch.median, torch.cummax]
  picks: values
  values: *distinct
  cases: [{input: [64, 1000], dim: 1}]
  gpu: [{input: [4096, 1000], dim: 1}]
- ops: [torch.unique]
  values: {input: below:1000 int64}
  backward: false
  cases: [{input: [65536], return_counts: true}]
  gpu: [{input: [4000000], return_counts: true}]
- ops: [torch.searchsorted]
  values: {sorted_sequence: rising}
  backward: false
  cases: [{sorted_sequence: [1000], input: [65536]}]
  gpu: [{sorted_sequence: [1000], input: [M*N]}]
