- ops: [torch.add, torch.mul]
  quick: [torch.add, torch.mul]
  layouts: [transposed, sliced]
  dtypes: [bfloat16, int8, uint8, int16, int32, int64]
  cases:
    - {input: [M, N], other: [M, N]}
    - {input: [256, 768], other: [768]}  # a bias
    - {input: [256, 768], other: [256, 1]}
    - {input: [256, 768], other: 0.5}
    - {input: [4, 64, 28, 28], other: [4, 64, 28, 28], layout: channels_last}
- ops: [torch.sub, torch.div, torch.maximum, torch.minimum]
  dtypes: [bfloat16, int32]
  cases: [{input: [M, N], other: [M, N]}]
- ops: [torch.atan2, torch.fmod, torch.remainder, torch.hypot, torch.logaddexp, torch.copysign, torch.special.xlogy,
        torch.special.xlog1py]
  cases: &large [{input: [256, 768], other: [256, 768]}]
  gpu: [{input: [M, N], other: [M, N]}]
- ops: [torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge, torch.floor_divide]
  backward: false
  dtypes: [int64]
  cases: *large
  gpu: [{input: [M, N], other: [M, N]}]
- ops: [torch.logical_and, torch.logical_or, torch.logical_xor]
  values: {input: binary bool, other: binary bool}
  backward: false
  cases: *large
  gpu: [{input: [M, N], other: [M, N]}]
- ops: [torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor, torch.bitwise_left_shift]
  values: {input: positive int32, other: positive int32}
  backward: false
  cases: *large
  gpu: [{input: [M, N], other: [M, N]}]
- ops: [torch.pow]
  cases:
    - {input: [256, 768], exponent: 3}
    - {input: [256, 768], exponent: 1.5}
    - {input: [256, 768], exponent: [256, 768]}
  gpu: [{input: [M, N], exponent: 3}]
- ops: [torch.Tensor.add_]  # a sum grows slowly enough to be repeated
  values: {other: weights}
  backward: false
  cases: [{input: [M, N], other: [M, N]}]
- ops: [torch.addcmul, torch.addcdiv]
  cases: [{input: [256, 768], tensor1: [256, 768], tensor2: [256, 768]}]
  gpu: [{input: [M, N], tensor1: [M, N], tensor2: [M, N]}]
- ops: [torch.lerp]
  cases: [{input: [256, 768], end: [256, 768], weight: 0.25}]
  gpu: [{input: [M, N], end: [M, N], weight: 0.25}]
