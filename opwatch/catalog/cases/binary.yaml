- ops: [broadcast_add, broadcast_sub, broadcast_mul, broadcast_div, broadcast_maximum, broadcast_minimum,
        broadcast_power, broadcast_hypot]
  quick: [broadcast_add]
  cases: &broadcasts
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [32, 64, 128], rhs: [1, 64, 1]}
- ops: [broadcast_equal, broadcast_greater, broadcast_lesser, broadcast_logical_and, broadcast_mod]
  backward: false
  cases: *broadcasts
- ops: [elemwise_add, elemwise_sub, elemwise_mul, elemwise_div]
  quick: [elemwise_mul]
  cases:
    - {lhs: [256, 256], rhs: [256, 256]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
- ops: [add_n]
  cases:
    - {args: [[2, 2], [2, 2]]}
    - {args: [[512, 512], [512, 512], [512, 512], [512, 512]]}
