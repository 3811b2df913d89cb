# Each family of operators in the types that it supports, with special values, and drawing from a seed.
# The inputs are small, since a CPU computes float16 in software.

# Types. Operators that may go to MKL-DNN get no bfloat16: in 1.9.1, `transpose` then overruns its memory.
- ops: [sin]
  inputs: &matrix {data: [32, 256]}
  types: [float16, bfloat16, float64]
  backward: true
- ops: [sigmoid]
  inputs: *matrix
  types: &floats [float16, float64]
  backward: true
- ops: [abs]
  inputs: *matrix
  types: &numbers [float16, bfloat16, float64, int8, uint8, int32, int64]
- ops: [Cast]
  inputs: {data: [32, 256], dtype: float32}
  types: &all [float16, bfloat16, float64, bool, int8, uint8, int32, int64]
- ops: [elemwise_mul, broadcast_greater]
  inputs: &pair {lhs: [32, 256], rhs: [32, 256]}
  types: *numbers
- ops: [broadcast_add, broadcast_div]
  inputs: {lhs: [32, 256], rhs: [1, 256]}
  types: *numbers
- ops: [np.add, np.less]
  inputs: {x1: [32, 256], x2: [32, 256]}
  types: &with_bool [float16, float64, bool, int8, uint8, int32, int64]
- ops: [sum]
  inputs: {data: [64, 64], axis: 1}
  values: {data: binary}  # so that no sum overflows
  types: *all
- ops: [np.sum]
  inputs: {a: [64, 64], axis: 1}
  values: {a: binary}
  types: *with_bool
- ops: [max]
  inputs: &rows {data: [32, 256], axis: 1}
  types: *numbers
- ops: [transpose]
  inputs: *matrix
  types: &usual [float16, float64, int8, uint8, int32, int64]
- ops: [concat]
  inputs: {data: [[32, 128], [32, 128]], dim: 1}
  types: *usual
- ops: [take]
  inputs: {a: [64, 256], indices: [64]}
  values: {indices: "below:a[0] int32"}
  types: *all
- ops: [where]
  inputs: {condition: [32, 256], x: [32, 256], y: [32, 256]}
  types: *numbers
- ops: [sort, argsort]
  inputs: &sorted {data: [8, 256], axis: -1}
  types: [float64, int8, uint8, int32, int64]
- ops: [batch_dot]
  inputs: {lhs: [2, 32, 64], rhs: [2, 64, 48]}
  types: &double [float64]  # on a CPU, it multiplies matrices of no other type
  backward: true
- ops: [FullyConnected]
  inputs: &connected {data: [8, 128], weight: [128, 128], bias: [128], num_hidden: 128}
  types: *double
  backward: true
- ops: [Convolution]
  inputs: {data: [1, 8, 12, 12], weight: [8, 8, 3, 3], bias: [8], kernel: [3, 3], pad: [1, 1], num_filter: 8}
  types: *double
  backward: true
- {ops: [gluon.nn.Dense], inputs: {data: [8, 128], units: 128}, types: *double}
- {ops: [gluon.nn.Dense], inputs: {data: [8, 128], units: 128, hybridize: true}, types: *double}
- ops: [RNN]
  inputs: {data: [2, 2, 4], parameters: [120], state: [1, 2, 4], state_size: 4, num_layers: 1, mode: gru}
  types: *double
- ops: [linalg_potrf]
  inputs: {A: [32, 32]}
  types: *double
  backward: true
- ops: [softmax]
  inputs: *rows
  types: *floats
  backward: true
- ops: [LayerNorm]
  inputs: &normalised {data: [8, 256], gamma: [256], beta: [256]}
  types: *floats
  backward: true
- ops: [Pooling]
  inputs: &pooled {data: [1, 8, 32, 32], kernel: [2, 2], stride: [2, 2], pool_type: max}
  types: *floats
- ops: [softmax_cross_entropy]
  inputs: {data: [16, 64], label: [16]}
  types: *floats
- ops: [contrib.BilinearResize2D]
  inputs: {data: [1, 4, 16, 16], height: 32, width: 32}
  types: *floats
- ops: [image.crop]
  inputs: {data: [64, 64, 3], x: 1, y: 1, width: 48, height: 48}
  values: {data: positive}
  types: *floats
- ops: [random_normal]
  inputs: {shape: [4096]}
  types: *floats
- ops: [sgd_mom_update]
  inputs: {weight: [16, 256], grad: [16, 256], mom: [16, 256], lr: 0.01, momentum: 0.9}
  types: *floats
- ops: [sparse.cast_storage]
  inputs: {data: [64, 64], stype: csr}
  types: *usual
- ops: [contrib.box_iou]
  inputs: {lhs: [32, 4], rhs: [32, 4]}
  types: *floats

# Special values
- ops: [expm1, log, arctan, rsqrt, sigmoid, sign]
  inputs: *matrix
  special: &unusual [nan inf zeros denormal]
- ops: [Activation]
  inputs: {data: [32, 256], act_type: relu}
  special: *unusual
- ops: [clip]
  inputs: {data: [32, 256], a_min: -0.5, a_max: 0.5}
  special: *unusual
- ops: [Cast]
  inputs: {data: [32, 256], dtype: float16}
  special: *unusual
- ops: [np.nan_to_num, np.isfinite]
  inputs: {x: [32, 256]}
  special: *unusual
- ops: [broadcast_maximum, broadcast_div, broadcast_lesser]
  inputs: *pair
  special: *unusual
- ops: [elemwise_mul]
  inputs: *pair
  special: ["denormal:1"]
- ops: [sum, nansum, norm, max, softmax]
  inputs: *rows
  special: [nan, inf]
- ops: [argmax]
  inputs: *rows
  special: [ties]
# MXNet does not say where NaN is sorted to.
- ops: [sort, argsort]
  inputs: *sorted
  special: [inf, ties, sorted, descending]
- ops: [topk]
  inputs: {data: [8, 1000], k: 10, ret_typ: both}
  special: [ties, sorted]
- ops: [Pooling]
  inputs: *pooled
  special: [ties inf]
- ops: [FullyConnected]
  inputs: *connected
  special: [nan, denormal]
- ops: [LayerNorm]
  inputs: *normalised
  special: [nan]

# What a seed draws
- {ops: [random_uniform, random_normal, random_gamma, random_poisson], inputs: {shape: [1000]}, seeded: true}
- {ops: [random_randint], inputs: {low: 0, high: 100, shape: [1000], dtype: int32}, seeded: true}
- {ops: [shuffle], inputs: {data: [1000]}, seeded: true}
- {ops: [sample_multinomial], inputs: {data: [8, 100], shape: [4]}, seeded: true}
- {ops: [np.random.uniform], inputs: {size: [1000]}, seeded: true}
- {ops: [Dropout], inputs: {data: [1000], p: 0.1}, seeded: true}
