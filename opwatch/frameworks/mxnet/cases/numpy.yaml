# mxnet.np and npx, from MXNet 1.6 on. A number in place of a tensor runs an operator of its own.
- ops: [np.absolute, np.arccos, np.arcsin, np.arcsinh, np.arctan, np.arctanh, np.cbrt, np.cos, np.cosh, np.degrees,
        np.exp, np.expm1, np.negative, np.radians, np.reciprocal, np.sin, np.sinh, np.square, np.tan, np.tanh,
        np.nan_to_num]
  quick: [np.square]
  values: {x: signed}
  cases: &x [{x: [M, N]}]
- {ops: [np.log, np.log10, np.log1p, np.log2, np.sqrt], cases: *x}
- {ops: [np.arccosh], values: {x: above_one}, cases: *x}
- ops: [np.around, np.ceil, np.fix, np.floor, np.rint, np.sign, np.trunc, np.logical_not, np.isfinite, np.isinf,
        np.isnan, np.isneginf, np.isposinf]
  values: {x: signed}
  backward: false
  cases: *x
- {ops: [np.bitwise_not], values: {x: positive int32}, backward: false, cases: *x}
- {ops: [npx.relu, npx.sigmoid, npx.softmax], values: {data: signed}, cases: &data [{data: [M, N]}]}

# Two operands
- ops: [np.add, np.multiply, np.hypot]
  cases:
    - &tensors {x1: [M, N], x2: [M, N]}
    - &right {x1: [M, N], x2: 0.3}
    - {x1: [32, 64, 128], x2: [64, 1]}
- ops: [np.subtract, np.true_divide, np.mod, np.power, np.arctan2, np.ldexp]
  cases: &either [*tensors, *right, {x1: 0.3, x2: [M, N]}]
- {ops: [np.copysign], backward: false, cases: *either}
- ops: [np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal]
  backward: false
  cases: [*tensors, *right]
- ops: [np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.lcm]
  values: {x1: positive int32, x2: positive int32}
  backward: false
  cases: [*tensors, {x1: [M, N], x2: 6}]
- ops: [np.where]
  values: {condition: binary}
  cases:
    - {condition: [M, N], x: [M, N], y: [M, N]}
    - {condition: [M, N], x: [M, N], y: 2}
    - {condition: [M, N], x: 2, y: [M, N]}
- {ops: [np.where], values: {condition: binary}, backward: false, cases: [{condition: [M, N], x: 1, y: 2}]}
- {ops: [np.polyval], cases: [{p: [4], x: [M, N]}]}

# Reductions
- ops: [np.sum, np.mean, np.cumsum]
  cases: &axes
    - {a: [M, N], axis: 0}
    - {a: [256, 256], axis: 1}
- {ops: [np.max, np.min], values: {a: distinct}, cases: *axes}
- {ops: [np.prod], values: {a: near_one}, cases: *axes}
- {ops: [np.std, np.var], backward: false, cases: *axes}
- {ops: [np.argmax, np.argmin], tolerance: 0, values: {a: distinct}, backward: false, cases: *axes}
- {ops: [np.all, np.any], values: {data: binary}, backward: false, cases: *data}
- {ops: [np.average], cases: [{a: [M, N], weights: [M, N], axis: 0}]}
- {ops: [np.linalg.norm], cases: *x}
- {ops: [np.percentile], backward: false, sizes: &short {L: [65536, 16, 10007]}, cases: [{a: [L], q: 90}]}
- {ops: [np.unique], values: {ar: "below:1000"}, backward: false, sizes: *short, cases: [{ar: [L]}]}
- {ops: [np.bincount], values: {x: "below:100 int32"}, backward: false, cases: [{x: [L]}]}
- {ops: [npx.nonzero], values: {x: binary}, backward: false, cases: *x}
- {ops: [np.diff], cases: [{a: [M, N], axis: 0}]}
- {ops: [np.ediff1d], cases: [{ary: [L]}]}

# Rearranging
- {ops: [np.copy, np.transpose], cases: &a [{a: [M, N]}]}
- {ops: [np.squeeze], cases: [{a: [M, 1, N]}]}
- {ops: [np.reshape, npx.reshape], cases: [{a: [M, N], newshape: [M*N]}]}
- {ops: [np.moveaxis], cases: [{a: [B, C, H, W], source: 1, destination: 3}]}
- {ops: [np.roll], cases: [{data: [M, N], shift: 1, axis: 0}]}
- {ops: [np.diagonal, np.trace, np.diag], cases: [{data: [2*S, 2*S]}, {data: [37, 1]}]}
- {ops: [np.diagflat], cases: [{data: [S]}]}
- {ops: [np.tril, np.rot90, np.flip], cases: [{m: [M, N]}]}
- {ops: [np.broadcast_to], cases: [{array: [1, N], shape: [M, N]}]}
- {ops: [np.pad], cases: [{x: [M, N], pad_width: [[1, 1], [1, 1]]}]}
- {ops: [np.atleast_1d, np.atleast_2d, np.atleast_3d], backward: false, cases: [{arys: [[M, N]]}]}
- {ops: [np.concatenate], cases: [{seq: &two [[M, N], [M, N]]}, {seq: [[256, 256], [256, 256]], axis: 1}]}
- {ops: [np.stack, np.vstack, np.hstack, np.dstack], cases: [{arrays: *two}]}
- {ops: [np.column_stack], cases: [{tup: *two}]}
- {ops: [np.hsplit], cases: [{ary: [M, 2*N], indices_or_sections: 2}]}
- {ops: [_npi_dsplit], cases: [{data: [M, 1, 2*N], indices: [0], sections: 2, axis: 2}]}
- {ops: [np.delete], backward: false, cases: [{arr: [M, N], obj: 1, axis: 0}]}
- ops: [np.insert]
  values: {obj: counting int64}
  backward: false
  cases:
    - {arr: [M, N], obj: 1, values: [N], axis: 0}
    - {arr: [M, N], obj: [2], values: [2, N], axis: 0}
- ops: [_npi_insert_slice]
  backward: false
  cases: [{arr: [M, N], values: [2, N], start: 0, stop: 2, step: 1, axis: 0}]
- ops: [_npi_boolean_mask_assign_scalar]
  values: &mask {mask: binary bool}
  backward: false
  cases: [{data: [M, N], mask: [M, N], value: 2, start_axis: 0, out: data}]
- ops: [_npi_boolean_mask_assign_tensor]
  values: *mask
  backward: false
  cases: [{data: [M, N], mask: [M, N], value: [1], start_axis: 0, out: data}]
- {ops: [np.shares_memory], backward: false, cases: [{a: [M, N], b: [M, N]}]}
- {ops: [npx.constraint_check], values: {input: "cycle:1 bool"}, backward: false, cases: [{input: [M, N]}]}

# Constructors
- {ops: [np.zeros, np.ones], backward: false, cases: [{shape: [M, N]}]}
- {ops: [np.full_like], backward: false, cases: [{a: [M, N], fill_value: 2}]}
- {ops: [np.arange], backward: false, cases: [{start: 0, stop: L}]}
- {ops: [np.logspace], backward: false, sizes: *short, cases: [{start: 0, stop: 2, num: L}]}
- {ops: [np.eye], backward: false, cases: [{N: S}]}
- {ops: [np.identity], backward: false, cases: [{n: S}]}
# On two threads, 512 by 512 takes half a second a call.
- {ops: [np.indices], backward: false, cases: [{dimensions: [S, S], dtype: int32}]}
- {ops: [np.diag_indices_from], backward: false, cases: [{arr: [S, S]}]}
# A long window is so smooth that the usual tolerance would not see it shifted.
- {ops: [np.hanning, np.hamming, np.blackman], tolerance: 0.00001, backward: false, sizes: *short, cases: [{M: L}]}

# Linear algebra
- ops: [np.dot, np.matmul]
  tf32: true
  cases: [{a: [S, S], b: [S, S]}, {a: [10007, 37], b: [37, 1]}]
- ops: [np.tensordot]
  tf32: true
  cases:
    - {a: [S, S], b: [S, S], axes: 1}
    - {a: [S, S], b: [S, S], axes: [[0], [1]]}
- ops: [np.einsum]
  tf32: true
  sizes: &solvable {S: [96, 4, 37]}
  cases: [{operands: ["ij,jk->ik", [S, S], [S, S]]}]
- {ops: [_npi_einsum], tf32: true, cases: [{data: [[S, S], [S, S]], subscripts: "ij,jk->ik", optimize: 1}]}
- &definite {ops: [np.linalg.cholesky], tf32: true, values: {a: definite}, sizes: *solvable, cases: [{a: [S, S]}]}
- {<<: *definite, ops: [np.linalg.solve], cases: [{a: [S, S], b: [S, S]}]}
- {<<: *definite, ops: [np.linalg.tensorsolve], cases: [{a: [S, S], b: [S]}]}
- {<<: *definite, ops: [np.linalg.tensorinv], cases: [{a: [S, S], ind: 1}]}
- {<<: *definite, ops: [np.linalg.pinv], backward: false, values: {a: definite, rcond: "cycle:0.001"},
   cases: [{a: [S, S]}, {a: [1, S, S], rcond: [1]}]}
- {<<: *definite, ops: [np.linalg.svd], values: {a: spectrum}, check: magnitudes}
- <<: *definite
  ops: [np.linalg.eig, np.linalg.eigh, np.linalg.eigvals, np.linalg.eigvalsh]
  values: {a: spectrum}
  check: magnitudes
  backward: false

# Random numbers
- &drawn
  ops: [np.random.uniform, np.random.normal, np.random.exponential, np.random.gumbel, np.random.logistic,
        np.random.rayleigh]
  check: shape
  backward: false
  sizes: {M: [256, 4, 1009], N: [256, 4, 1]}
  cases: [{size: [M, N]}]
- {<<: *drawn, ops: [np.random.pareto, np.random.power, np.random.weibull], cases: [{a: 3, size: [M, N]}]}
- {<<: *drawn, ops: [np.random.gamma], cases: [{shape: 2, size: [M, N]}]}
- {<<: *drawn, ops: [np.random.choice], cases: [{a: 1000, size: [M, N]}]}
- {<<: *drawn, ops: [np.random.multinomial], cases: [{n: 4, pvals: [0.25, 0.25, 0.5], size: [M, N]}]}
- {<<: *drawn, ops: [npx.random.bernoulli], cases: [{prob: 0.5, size: [M, N]}]}
- {<<: *drawn, ops: [npx.random.uniform_n, npx.random.normal_n], cases: [{batch_shape: [M, N]}]}
