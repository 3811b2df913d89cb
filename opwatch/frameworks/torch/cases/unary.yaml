- ops: [torch.exp, torch.tanh, torch.abs, torch.neg, torch.erf, torch.sin, torch.cos]
  quick: [torch.exp, torch.tanh]
  values: &signed {input: signed}
  layouts: [transposed, sliced]
  dtypes: [bfloat16]
  cases: &sized [{input: [M, N]}]
- ops: [torch.sqrt, torch.rsqrt, torch.log, torch.reciprocal]
  quick: [torch.rsqrt]
  dtypes: [bfloat16]
  cases: *sized
- ops: [torch.acos, torch.asin, torch.asinh, torch.atan, torch.atanh, torch.cosh, torch.sinh, torch.tan, torch.expm1,
        torch.exp2, torch.erfc, torch.erfinv, torch.square, torch.frac, torch.nan_to_num, torch.sinc,
        torch.special.erfcx, torch.special.i0, torch.special.i1e, torch.special.ndtr, torch.special.log_ndtr]
  values: *signed
  cases: &large [{input: [256, 768]}]
  gpu: [{input: [M, N]}]
- ops: [torch.log10, torch.log1p, torch.log2, torch.lgamma, torch.digamma, torch.special.logit, torch.special.entr,
        torch.special.ndtri]
  cases: *large
  gpu: [{input: [M, N]}]
- ops: [torch.acosh]
  values: {input: above_one}
  cases: *large
  gpu: [{input: [M, N]}]
- ops: [torch.ceil, torch.floor, torch.round, torch.trunc, torch.sign, torch.isnan, torch.isinf, torch.isfinite,
        torch.logical_not, torch.special.bessel_j0]
  values: *signed
  backward: false
  cases: *large
  gpu: [{input: [M, N]}]
- ops: [torch.bitwise_not]
  values: {input: signed int32}
  backward: false
  cases: *large
  gpu: [{input: [M, N]}]
- ops: [torch.clamp]
  values: *signed
  dtypes: [bfloat16]
  cases: [{input: [M, N], min: -0.5, max: 0.5}]
- ops: [torch.Tensor.to]
  quick: [torch.Tensor.to]
  values: *signed
  layouts: [transposed]
  cases:
    - {input: [256, 768], dtype: bfloat16}
    - {input: [256, 768], dtype: float16}
    - {input: [256, 768], dtype: float64}
  gpu: [{input: [M, N], dtype: bfloat16}]
- ops: [torch.Tensor.int]
  backward: false
  dtypes: [int64, uint8]
  cases: *large
  gpu: [{input: [M, N]}]
- ops: [torch.Tensor.item]
  backward: false
  cases: [{input: [1]}]
