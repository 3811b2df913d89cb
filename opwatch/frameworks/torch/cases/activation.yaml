- ops: [torch.nn.functional.relu, torch.nn.functional.gelu, torch.nn.functional.silu, torch.sigmoid]
  quick: [torch.nn.functional.relu, torch.nn.functional.gelu]
  values: &signed {input: signed}
  layouts: [transposed]
  dtypes: [bfloat16]
  cases: [{input: [M, N]}]
- ops: [torch.nn.functional.gelu]
  values: *signed
  cases: [{input: [256, 768], approximate: tanh}]
  gpu: [{input: [M, N], approximate: tanh}]
- ops: [torch.nn.functional.leaky_relu, torch.nn.functional.elu, torch.nn.functional.hardtanh, torch.nn.functional.selu,
        torch.nn.functional.hardswish, torch.nn.functional.hardsigmoid, torch.nn.functional.mish, torch.nn.ReLU6,
        torch.nn.functional.softplus, torch.nn.functional.logsigmoid, torch.nn.PReLU]
  values: *signed
  cases: [{input: [4, 64, 28, 28]}]
  gpu: [{input: [B, C, H, W]}]
- ops: [torch.nn.functional.glu]
  values: *signed
  cases: [{input: [128, 2048]}]
  gpu: [{input: [M, N]}]
- ops: [torch.nn.functional.softmax, torch.nn.functional.log_softmax]
  quick: [torch.nn.functional.softmax]
  values: *signed
  dtypes: [bfloat16]
  cases:
    - {input: [12, 128, 128], dim: -1}  # attention's scores
    - {input: [8, 32000], dim: -1}  # a vocabulary
    - {input: [4, 21, 56, 56], dim: 1}  # a class for each pixel
    - {input: [4, 4], dim: -1}
  gpu: [{input: [96, 384, 384], dim: -1}, {input: [256, 32000], dim: -1}]
