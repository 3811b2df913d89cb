- ops: [abs, arccos, arcsin, arcsinh, arctan, arctanh, cbrt, cos, cosh, degrees, erf, erfinv, exp, expm1, negative,
        radians, reciprocal, sin, sinh, square, tan]
  quick: [exp]
  elementwise: true
  values: &signed {data: signed}
  cases: &shapes
    - {data: [256, 256]}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
    - {data: [10007, 1]}
  gpu: [{data: [M, N]}]
- ops: [gamma, gammaln, log, log10, log1p, log2, rcbrt, rsqrt, sqrt]
  quick: [sqrt]
  elementwise: true
  cases: *shapes
  gpu: [{data: [M, N]}]
- ops: [arccosh]
  elementwise: true
  values: {data: above_one}
  cases: *shapes
  gpu: [{data: [M, N]}]
- ops: [ceil, fix, floor, logical_not, rint, round, sign, trunc]
  elementwise: true
  values: *signed
  backward: false
  cases: *shapes
  gpu: [{data: [M, N]}]
- ops: [contrib.round_ste, contrib.sign_ste, contrib.div_sqrt_dim]
  values: *signed
  cases: [{data: [M, N]}]
- ops: [contrib.quadratic]
  cases: [{data: [M, N], a: 1, b: 2, c: 3}]
- ops: [contrib.gradientmultiplier]
  cases: [{data: [M, N], scalar: 0.5}]
- ops: [clip]
  elementwise: true
  values: *signed
  cases: [{data: [M, N], a_min: -0.5, a_max: 0.5}]
- ops: [Cast]
  cases:
    - {data: [M, N], dtype: float16}
    - {data: [512, 512], dtype: float64}
- ops: [amp_cast]
  cases: [{data: [M, N], dtype: float16}]
- ops: [amp_multicast]
  cases: [{data: [[M, N], [M, N]], num_outputs: 2}]
