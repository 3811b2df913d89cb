- ops: [abs, arcsin, arcsinh, arctan, arctanh, cbrt, cos, cosh, degrees, erf, erfinv, exp, expm1, negative, radians,
        reciprocal, sin, sinh, square, tan]
  quick: [exp]
  values: {data: signed}
  cases: &shapes
    - {data: [256, 256]}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
- ops: [gamma, gammaln, log, log10, log1p, log2, rcbrt, rsqrt, sqrt]
  quick: [sqrt]
  cases: *shapes
- ops: [arccosh]
  values: {data: above_one}
  cases: *shapes
- ops: [ceil, floor, logical_not, rint, round, sign, trunc]
  values: {data: signed}
  backward: false
  cases: *shapes
- ops: [clip]
  values: {data: signed}
  cases:
    - {data: [1024, 1024], a_min: -0.5, a_max: 0.5}
- ops: [Cast]
  cases:
    - {data: [1024, 1024], dtype: float16}
    - {data: [1024, 1024], dtype: float64}
