- ops: [torch.nn.functional.embedding]
  quick: [torch.nn.functional.embedding]
  values: {input: "below:weight[0] int64", indices: "below:weight[0] int64"}
  dtypes: [bfloat16]
  cases:
    - {input: [4, 128], weight: [2000, 256]}
    - {input: [1, 1], weight: [2000, 256]}
  gpu: [{input: [32, 512], weight: [16000, 768]}]
- ops: [torch.nn.functional.embedding_bag]
  values: {input: "below:weight[0] int64"}
  cases: [{input: [128, 20], weight: [10000, 64], mode: sum}]
  gpu: [{input: [8192, 20], weight: [100000, 128], mode: sum}]
- ops: [torch.ops.aten._embedding_bag]  # what training runs; inference has an operator of its own
  values: {indices: "below:weight[0] int64", offsets: counting int64}
  backward: false
  check: shape
  uninitialised: true  # its last outputs are scratch space
  cases: [{weight: [10000, 64], indices: [2560], offsets: [128]}]
- ops: [torch.index_select]
  quick: [torch.index_select]
  values: &chosen {index: "below:input[dim=0] int64"}
  layouts: [transposed]
  cases:
    - {input: [1024, 256], dim: 0, index: [512]}
    - {input: [256, 1024], dim: 1, index: [512]}
  gpu: [{input: [16384, 1024], dim: 0, index: [8192]}]
- ops: [torch.gather]
  values: *chosen
  dtypes: [int64]
  cases:
    - {input: [256, 768], dim: 1, index: [256, 256]}
    - {input: [256, 768], dim: 0, index: [64, 768]}
  gpu: [{input: [M, N], dim: 1, index: [M, 1024]}]
- ops: [torch.scatter_add]
  values: *chosen
  cases: [{input: [1024, 64], dim: 0, index: [2048, 64], src: [2048, 64]}]
  gpu: [{input: [16384, 256], dim: 0, index: [32768, 256], src: [32768, 256]}]
- ops: [torch.scatter_reduce]
  values: {<<: *chosen, src: distinct}
  cases: [{input: [1024, 64], dim: 0, index: [1024, 64], src: [1024, 64], reduce: amax}]
  gpu: [{input: [16384, 256], dim: 0, index: [16384, 256], src: [16384, 256], reduce: amax}]
- ops: [torch.index_add]
  values: *chosen
  cases: [{input: [1024, 64], dim: 0, index: [2048], source: [2048, 64]}]
  gpu: [{input: [16384, 256], dim: 0, index: [32768], source: [32768, 256]}]
- ops: [torch.scatter]  # no place is written twice, so there is one right answer
  values: {index: counting int64}
  cases: [{input: [16384, 16], dim: 0, index: [1024, 16], src: [1024, 16]}]
- ops: [torch.ops.aten.index]
  values: {indices: below:256 int64}
  cases:
    - {input: [256, 768], indices: [[128]]}
    - {input: [256, 768], indices: [[16384], [16384]]}
  gpu: [{input: [256, N], indices: [[4096]]}]
- ops: [torch.ops.aten.index_put]
  values: {indices: below:256 int64}
  cases: [{input: [256, 768], indices: [[128]], values: [128, 768], accumulate: true}]
  gpu: [{input: [256, N], indices: [[2048]], values: [2048, N], accumulate: true}]
- ops: [torch.where]
  values: {condition: binary bool}
  dtypes: [bfloat16, int32]
  cases: [{condition: [M, N], input: [M, N], other: [M, N]}]
- ops: [torch.Tensor.masked_fill]
  values: &masked {mask: binary bool}
  cases: [{input: [12, 128, 128], mask: [128, 128], value: -10000}]
  gpu: [{input: [96, 384, 384], mask: [384, 384], value: -10000}]
- ops: [torch.masked_select]
  values: *masked
  cases: [{input: [256, 256], mask: [256, 256]}]
  gpu: [{input: [M, N], mask: [M, N]}]
- ops: [torch.masked_scatter]
  values: *masked
  cases: [{input: [256, 256], mask: [256, 256], source: [256, 256]}]
  gpu: [{input: [M, N], mask: [M, N], source: [M, N]}]
- ops: [torch.nonzero]
  values: {input: binary bool}
  backward: false
  cases: [{input: [256, 768]}]
  gpu: [{input: [M, N]}]
- ops: [torch.nn.functional.one_hot]
  values: {input: below:num_classes int64}
  backward: false
  cases: [{input: [256], num_classes: 1000}]
  gpu: [{input: [8192], num_classes: 1000}]
- ops: [torch.select_scatter]
  cases: [{input: [256, 768], src: [768], dim: 0, index: 3}]
  gpu: [{input: [M, N], src: [N], dim: 0, index: 3}]
- ops: [torch.slice_scatter]
  cases: [{input: [256, 768], src: [256, 64], dim: 1, start: 64, end: 128}]
  gpu: [{input: [M, N], src: [M, 64], dim: 1, start: 64, end: 128}]
