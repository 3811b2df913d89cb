# Each family of operators in the types that it supports, with special values, and drawing from a seed.
# The inputs are small: a product of float16 matrices can be a thousand times slower than one of float32.

# Types
- ops: [torch.tanh]
  inputs: {input: [16, 256]}
  types: &inexact [float16, bfloat16, float64, complex64, complex128]
- ops: [torch.abs]
  inputs: &matrix {input: [64, 256]}
  types: &numbers [float16, bfloat16, float64, complex64, complex128, int8, uint8, int16, int32, int64]
- ops: [torch.Tensor.to]
  inputs: {input: [64, 256], dtype: float32}
  types: [float16, bfloat16, float64, bool, int8, uint8, int16, int32, int64]
- ops: [torch.mul, torch.eq]
  inputs: &pair {input: [64, 256], other: [64, 256]}
  types: &all [float16, bfloat16, float64, complex64, complex128, bool, int8, uint8, int16, int32, int64]
- ops: [torch.div]
  inputs: *pair
  types: *inexact
- ops: [torch.sum]
  inputs: &rows {input: [64, 256], dim: 1}
  values: {input: signed}
  types: *all
- ops: [torch.amax]
  inputs: *rows
  types: &ordered [float16, bfloat16, float64, bool, int8, uint8, int16, int32, int64]
- ops: [torch.Tensor.contiguous]
  inputs: {input: [64, 256], layout: transposed}
  types: *all
- ops: [torch.gather]
  inputs: {input: [64, 256], dim: 1, index: [64, 128]}
  types: *all
- ops: [torch.sort]
  inputs: {input: [8, 256]}
  types: *ordered
- ops: [torch.mm]
  inputs: {input: [32, 64], mat2: [64, 48]}
  types: [float16, complex64, complex128]
  backward: true
- ops: [torch.mm]
  inputs: {input: [32, 64], mat2: [64, 48]}
  values: {input: binary, mat2: binary}  # so that no sum overflows
  types: [int8, uint8, int16, int64]
- ops: [torch.nn.functional.linear]
  inputs: {input: [8, 128], weight: [128, 128], bias: [128]}
  types: &halves [float16, bfloat16]
- ops: [torch.bmm]
  inputs: {input: [12, 16, 32], mat2: [12, 32, 16]}
  types: *halves
- ops: [torch.nn.functional.scaled_dot_product_attention]
  inputs: &attention {query: [1, 2, 32, 32], key: [1, 2, 32, 32], value: [1, 2, 32, 32]}
  types: &floats [float16, bfloat16, float64]
- ops: [torch.nn.functional.conv2d]
  inputs: &convolution {input: [1, 8, 12, 12], weight: [8, 8, 3, 3], padding: 1}
  types: *inexact
- ops: [torch.nn.functional.gelu]
  inputs: *matrix
  types: *floats
- ops: [torch.nn.functional.softmax]
  inputs: *rows
  types: *floats
  backward: true
- ops: [torch.nn.functional.layer_norm]
  inputs: &normalised {input: [64, 256], normalized_shape: [256], weight: [256], bias: [256]}
  types: *floats
  backward: true
- ops: [torch.nn.functional.max_pool2d]
  inputs: &pooled {input: [1, 8, 32, 32], kernel_size: 2}
  types: [float16, bfloat16, float64, int8, uint8, int16, int32, int64]
- ops: [torch.nn.functional.cross_entropy]
  inputs: &classified {input: [64, 256], target: [64]}
  types: *floats
- ops: [torch.nn.functional.interpolate]
  inputs: &enlarged {input: [1, 8, 16, 16], scale_factor: 2, mode: bilinear}
  types: *floats
- ops: [torch.nn.LSTMCell]
  inputs: {input: [4, 32], input_size: 32, hidden_size: 32}
  types: *floats
- ops: [torch.linalg.solve]
  inputs: {A: [32, 32], B: [32, 8]}
  types: &precise [float64, complex64, complex128]
- ops: [torch.fft.fft2]
  inputs: {input: [64, 64]}
  types: *precise
- ops: [torch.Tensor.normal_]
  inputs: &drawn {input: [4096]}
  types: *inexact
- ops: [torch.Tensor.bernoulli_]
  inputs: *drawn
  types: [bool, uint8, int64]
- ops: [torch._foreach_add_]
  inputs: {input: &layer [[64, 256], [64]], other: *layer, alpha: -0.0000001}
  types: [float16, float64, complex64]
- ops: [torch.Tensor.to_dense]
  inputs: {input: [64, 64]}
  types: [float16, float64, complex64, int64]
- ops: [torch.fake_quantize_per_tensor_affine]
  inputs: {input: [64, 256], scale: 0.0078125, zero_point: 0, quant_min: -128, quant_max: 127}
  types: [float16, float64]

# Special values
- ops: [torch.exp, torch.log, torch.tanh, torch.sqrt, torch.nn.functional.relu, torch.nn.functional.silu,
        torch.nan_to_num, torch.isfinite]
  inputs: *matrix
  special: &unusual [nan inf zeros denormal]
- ops: [torch.clamp]
  inputs: {input: [64, 256], min: -0.5, max: 0.5}
  special: *unusual
- ops: [torch.Tensor.to]
  inputs: {input: [64, 256], dtype: bfloat16}
  special: *unusual
- ops: [torch.maximum, torch.div, torch.lt]
  inputs: *pair
  special: *unusual
- ops: [torch.mul]
  inputs: *pair
  special: ["denormal:1", expanded]
- ops: [torch.sum, torch.nansum, torch.var, torch.logsumexp, torch.nn.functional.softmax]
  inputs: *rows
  special: &no_numbers [nan inf]
- ops: [torch.max, torch.argmax, torch.median]
  inputs: *rows
  special: [ties nan]
- ops: [torch.sort]
  inputs: {input: [8, 256]}
  special: [nan inf, ties, sorted, descending]
- ops: [torch.topk]
  inputs: {input: [8, 1000], k: 10}
  special: [ties nan, sorted]
- ops: [torch.nn.functional.max_pool2d]
  inputs: *pooled
  special: [ties nan]
- ops: [torch.mm]
  inputs: {input: [32, 64], mat2: [64, 48]}
  special: [nan, denormal]
- ops: [torch.nn.functional.layer_norm]
  inputs: *normalised
  special: [nan]

# What a seed draws
- {ops: [torch.rand, torch.randn], inputs: {size: [1000]}, seeded: true}
- {ops: [torch.randint], inputs: {size: [1000], high: 32000, dtype: int64}, seeded: true}
- {ops: [torch.randperm], inputs: {n: 1000, dtype: int64}, seeded: true}
- {ops: [torch.bernoulli, torch.Tensor.exponential_], inputs: {input: [1000]}, seeded: true}
- {ops: [torch.multinomial], inputs: {input: [8, 100], num_samples: 4}, seeded: true}
- {ops: [torch.nn.Dropout], inputs: {input: [1000], p: 0.1}, seeded: true}

# The costliest calls of SmolLM2-135M as it decodes its 128th token, from `opwatch trace`
- {ops: [torch.nn.functional.linear], inputs: {input: [1, 1, 576], weight: [1536, 576]}, types: [bfloat16]}
- {ops: [torch.nn.functional.linear], inputs: {input: [1, 1, 1536], weight: [576, 1536]}}
- {ops: [torch.nn.functional.linear], inputs: {input: [1, 1, 576], weight: [192, 576]}}
- ops: [torch.nn.functional.scaled_dot_product_attention]
  inputs: {query: [1, 9, 1, 64], key: [1, 9, 128, 64], value: [1, 9, 128, 64]}
- {ops: [torch.mean], inputs: {input: [1, 1, 576], dim: [-1], keepdim: true}}
