- ops: [torch.nn.functional.linear]
  tf32: true
  quick: [torch.nn.functional.linear]
  values: &signed {input: signed, weight: weights, mat1: signed, mat2: weights, other: weights, batch1: signed, batch2: weights}
  cases:
    - {input: [32, 768], weight: [768, 768], bias: [768]}  # BERT's projection
    - {input: [128, 768], weight: [3072, 768], bias: [3072]}
    - {input: [1, 2048], weight: [2048, 2048]}  # one token of a decoder
    - {input: [4, 4], weight: [4, 4]}
  gpu: [{input: [4096, 768], weight: [3072, 768], bias: [3072]}, {input: [1, 4096], weight: [11008, 4096]}]
- ops: [torch.mm]
  tf32: true
  values: *signed
  layouts: [transposed, sliced]
  dtypes: [bfloat16, float64, int32]
  cases: [{input: [S, S], mat2: [S, S]}]
- ops: [torch.bmm]
  tf32: true
  quick: [torch.bmm]
  values: *signed
  layouts: [transposed]
  cases:
    - {input: [12, 128, 64], mat2: [12, 64, 128]}
    - {input: [1024, 4, 4], mat2: [1024, 4, 4]}
  gpu: [{input: [96, 384, 64], mat2: [96, 64, 384]}]
- ops: [torch.matmul]
  tf32: true
  values: *signed
  cases:
    - {input: [2, 12, 64, 64], other: [2, 12, 64, 64]}
    - {input: [8, 32, 256], other: [256, 256]}
  gpu: [{input: [8, 512, 1024], other: [1024, 1024]}]
- ops: [torch.addmm]
  tf32: true
  values: *signed
  cases: [{input: [S], mat1: [S, S], mat2: [S, S]}]
- ops: [torch.baddbmm]
  tf32: true
  values: *signed
  cases: [{input: [12, 64, 64], batch1: [12, 64, 64], batch2: [12, 64, 64]}]
  gpu: [{input: [96, 384, 384], batch1: [96, 384, 64], batch2: [96, 64, 384]}]
- ops: [torch.mv]
  tf32: true
  cases: [{input: [1000, 512], vec: [512]}]
  gpu: [{input: [M, N], vec: [N]}]
- ops: [torch.dot]
  tf32: true
  cases: [{input: [262144], tensor: [262144]}]
  gpu: [{input: [M*N], tensor: [M*N]}]
- ops: [torch.outer]
  cases: [{input: [512], vec2: [512]}]
  gpu: [{input: [M], vec2: [N]}]
- ops: [torch.einsum]
  tf32: true
  cases: [{args: ["bqhd,bkhd->bhqk", [2, 64, 12, 64], [2, 64, 12, 64]]}]
  gpu: [{args: ["bqhd,bkhd->bhqk", [8, 384, 12, 64], [8, 384, 12, 64]]}]
- ops: [torch.nn.Linear]
  tf32: true
  values: *signed
  dtypes: [bfloat16]
  cases: [{input: [16, 256], in_features: 256, out_features: 256}]
  gpu: [{input: [4096, 1024], in_features: 1024, out_features: 1024}]
- ops: [torch.nn.functional.scaled_dot_product_attention]
  tf32: true
  quick: [torch.nn.functional.scaled_dot_product_attention]
  values: &attending {query: signed, key: signed, value: signed}
  dtypes: [bfloat16]
  cases:
    - {query: [1, 12, 64, 64], key: [1, 12, 64, 64], value: [1, 12, 64, 64]}
    - {query: [1, 8, 256, 64], key: [1, 8, 256, 64], value: [1, 8, 256, 64], is_causal: true}
    - {query: [1, 16, 1, 128], key: [1, 16, 512, 128], value: [1, 16, 512, 128]}  # one token against its cache
  gpu: [{query: [4, 12, 1024, 64], key: [4, 12, 1024, 64], value: [4, 12, 1024, 64], is_causal: true},
        {query: [8, 16, 1, 128], key: [8, 16, 2048, 128], value: [8, 16, 2048, 128]}]
- ops: [torch.nn.MultiheadAttention]
  tf32: true
  values: *attending
  cases: [{query: [64, 2, 256], key: [64, 2, 256], value: [64, 2, 256], embed_dim: 256, num_heads: 4}]
  gpu: [{query: [384, 8, 768], key: [384, 8, 768], value: [384, 8, 768], embed_dim: 768, num_heads: 12}]
