- ops: [torch.Tensor.exponential_, torch.Tensor.uniform_, torch.Tensor.normal_, torch.Tensor.bernoulli_]
  quick: [torch.Tensor.exponential_, torch.Tensor.normal_]
  backward: false
  check: shape
  dtypes: [bfloat16]
  cases: [{input: [262144]}, {input: [16]}]
  gpu: [{input: [M, N]}]
- ops: [torch.Tensor.cauchy_, torch.Tensor.log_normal_, torch.Tensor.random_, torch.poisson, torch.bernoulli]
  backward: false
  check: shape
  cases: [{input: [65536]}]
  gpu: [{input: [M, N]}]
- ops: [torch.multinomial]
  quick: [torch.multinomial]
  backward: false
  check: shape
  cases:
    - {input: [8, 32000], num_samples: 1}  # a language model's next token
    - {input: [8, 1000], num_samples: 256, replacement: true}
  gpu: [{input: [256, 32000], num_samples: 1}]
- ops: [torch.rand, torch.randn]
  backward: false
  check: shape
  cases: [{size: [M, N]}]
- ops: [torch.randint]
  backward: false
  check: shape
  cases: [{size: [256, 768], high: 32000, dtype: int64}]
  gpu: [{size: [M, N], high: 32000, dtype: int64}]
- ops: [torch.randperm]
  backward: false
  check: shape
  cases: [{n: 50000, dtype: int64}]
  gpu: [{n: 4000000, dtype: int64}]
- ops: [torch.nn.Dropout, torch.nn.Dropout2d]
  training: true
  check: shape
  cases: [{input: [4, 64, 28, 28], p: 0.1}]
  gpu: [{input: [B, C, H, W], p: 0.1}]
- ops: [torch.native_dropout]
  check: shape
  cases: [{input: [256, 768], p: 0.1, train: true}]
  gpu: [{input: [M, N], p: 0.1, train: true}]
