- ops: [random_uniform, random_normal, random_exponential, random_gamma, random_poisson]
  quick: [random_uniform]
  check: shape
  backward: false
  cases:
    - {shape: [256, 256]}
    - {shape: [1024, 1024]}
- ops: [random_randint]
  check: shape
  backward: false
  cases:
    - {low: 0, high: 100, shape: [256, 256], dtype: int32}
- ops: [sample_normal]
  check: shape
  backward: false
  cases:
    - {mu: [256], sigma: [256], shape: [256]}
- ops: [shuffle]
  check: shape
  backward: false
  cases:
    - {data: [1024, 256]}
- ops: [Dropout]
  training: true
  check: shape
  cases:
    - {data: [256, 256], p: 0.5}
    - {data: [1024, 1024], p: 0.1}
