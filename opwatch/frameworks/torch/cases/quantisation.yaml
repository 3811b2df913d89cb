- ops: [torch.quantize_per_tensor]
  quick: [torch.quantize_per_tensor]
  backward: false
  cases: [{input: [M, N], scale: 0.01, zero_point: 0, dtype: quint8}]
- ops: [torch.fake_quantize_per_tensor_affine]
  cases: [{input: [256, 768], scale: 0.0078125, zero_point: 0, quant_min: -128, quant_max: 127}]
  gpu: [{input: [M, N], scale: 0.0078125, zero_point: 0, quant_min: -128, quant_max: 127}]
- ops: [torch.fake_quantize_per_channel_affine]
  values: {scale: cycle:0.0078125, zero_point: cycle:0 int32}
  cases: [{input: [256, 768], scale: [256], zero_point: [256], axis: 0, quant_min: -128, quant_max: 127}]
  gpu: [{input: [M, N], scale: [M], zero_point: [M], axis: 0, quant_min: -128, quant_max: 127}]
- ops: [torch._int_mm]
  values: {input: signed int8, mat2: signed int8}
  backward: false
  cases: [{input: [32, 256], mat2: [256, 256]}]
  gpu: [{input: [S, S], mat2: [S, S]}]
- ops: [torch._weight_int8pack_mm]
  tf32: true
  values: {input: signed, mat2: signed int8}
  backward: false
  dtypes: [bfloat16]
  cases: [{input: [1, 1024], mat2: [1024, 1024], scales: [1024]}]
