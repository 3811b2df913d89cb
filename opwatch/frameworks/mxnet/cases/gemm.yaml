- ops: [FullyConnected]
  tf32: true
  quick: [FullyConnected]
  values: {data: signed, weight: weights}
  cases:
    - {data: [5, 2048], weight: [512, 2048], num_hidden: 512, no_bias: true}
    - {data: [M, N], weight: [S, N], bias: [S], num_hidden: S}
    # ResNet-18's classifier, and BERT's projection
    - {data: [64, 512], weight: [1000, 512], bias: [1000], num_hidden: 1000}
    - {data: [8, 128, 768], weight: [768, 768], bias: [768], num_hidden: 768, flatten: false}
- ops: [dot]
  tf32: true
  quick: [dot]
  cases:
    - {lhs: [256, 256], rhs: [256, 256]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
    - {lhs: [1000, 10], rhs: [1000, 10], transpose_b: true}
    - {lhs: [10007, 37], rhs: [10007, 1], transpose_a: true}
  gpu: [{lhs: [2*S, 2*S], rhs: [2*S, 2*S]}]
- ops: [batch_dot]
  tf32: true
  cases:
    - {lhs: [12, 128, 64], rhs: [12, 128, 64], transpose_b: true}  # BERT's attention
    - {lhs: [32, 16, 16], rhs: [32, 16, 16]}
    - {lhs: [B, S, S], rhs: [B, S, T]}
- ops: [khatri_rao]
  backward: false
  cases: [{args: [[T, S], [T, S]]}]

# Attention with 2 heads of C channels each
- ops: [contrib.interleaved_matmul_selfatt_qk]
  tf32: true
  cases: [{queries_keys_values: [T, B, 6*C], heads: 2}]
- ops: [contrib.interleaved_matmul_selfatt_valatt]
  tf32: true
  cases: [{queries_keys_values: [T, B, 6*C], attention: [2*B, T, T], heads: 2}]
- ops: [contrib.interleaved_matmul_encdec_qk]
  tf32: true
  cases: [{queries: [T, B, 2*C], keys_values: [T, B, 4*C], heads: 2}]
- ops: [contrib.interleaved_matmul_encdec_valatt]
  tf32: true
  cases: [{keys_values: [T, B, 4*C], attention: [2*B, T, T], heads: 2}]
