- ops: [broadcast_add, broadcast_sub, broadcast_mul, broadcast_div, broadcast_maximum, broadcast_minimum,
        broadcast_power, broadcast_hypot]
  quick: [broadcast_add]
  cases: &broadcasts
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [32, 64, 128], rhs: [1, 64, 1]}
    - {lhs: [10007, 1], rhs: [1, 3]}
  gpu: [{lhs: [M, N], rhs: [M, N]}, {lhs: [M, N], rhs: [1, N]}]
- ops: [broadcast_equal, broadcast_not_equal, broadcast_greater, broadcast_greater_equal, broadcast_lesser,
        broadcast_lesser_equal, broadcast_logical_and, broadcast_logical_or, broadcast_logical_xor]
  backward: false
  cases: *broadcasts
  gpu: [{lhs: [M, N], rhs: [M, N]}]
- ops: [broadcast_mod]
  cases: [{lhs: [M, N], rhs: [1, N]}]
- ops: [elemwise_add, elemwise_sub, elemwise_mul, elemwise_div]
  quick: [elemwise_mul]
  elementwise: true
  cases:
    - {lhs: [256, 256], rhs: [256, 256]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
    - {lhs: [10007, 1], rhs: [10007, 1]}
  gpu: [{lhs: [M, N], rhs: [M, N]}]
- ops: [_maximum, _minimum, _power, _hypot, _mod]
  elementwise: true
  cases: &equals [{lhs: [M, N], rhs: [M, N]}]
- ops: [_equal, _not_equal, _greater, _greater_equal, _lesser, _lesser_equal, _logical_and, _logical_or, _logical_xor,
        _grad_add]
  elementwise: true
  backward: false
  cases: *equals
- ops: [contrib.allclose]
  backward: false
  cases: [{a: [M, N], b: [M, N]}]
- ops: [add_n]
  cases:
    - {args: [[2, 2], [2, 2]]}
    - {args: [[M, N], [M, N], [M, N], [M, N]]}

# What `x + 2` and its kin run
- ops: [_plus_scalar, _minus_scalar, _rminus_scalar, _mul_scalar, _div_scalar, _rdiv_scalar, _mod_scalar, _rmod_scalar,
        _power_scalar, _rpower_scalar, _maximum_scalar, _minimum_scalar, _hypot_scalar]
  elementwise: true
  cases: &scalars [{data: [M, N], scalar: 0.3}]
- ops: [_equal_scalar, _not_equal_scalar, _greater_scalar, _greater_equal_scalar, _lesser_scalar, _lesser_equal_scalar,
        _logical_and_scalar, _logical_or_scalar, _logical_xor_scalar]
  elementwise: true
  backward: false
  cases: *scalars
