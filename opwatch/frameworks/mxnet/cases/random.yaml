- &drawn
  ops: [random_uniform, random_normal, random_exponential, random_gamma, random_poisson, random_negative_binomial,
        random_generalized_negative_binomial]
  quick: [random_uniform]
  check: shape
  backward: false
  sizes: &smaller {M: [256, 4, 1009, 2048], N: [256, 4, 1, 1024]}  # a draw costs up to 200 ns
  cases: [{shape: [M, N]}]
- &like
  <<: *drawn
  ops: [random.uniform_like, random.normal_like, random.exponential_like, random.gamma_like, random.poisson_like,
        random.negative_binomial_like, random.generalized_negative_binomial_like, shuffle]
  quick: []
  cases: [{data: [M, N]}]
- {<<: *like, ops: [random_randint], cases: [{low: 0, high: 100, shape: [M, N], dtype: int32}]}
- {<<: *like, ops: [sample_uniform], values: {high: above_one}, cases: [{low: [M], high: [M], shape: [N]}]}
- {<<: *like, ops: [sample_normal], cases: [{mu: [M], sigma: [M], shape: [N]}]}
- {<<: *like, ops: [sample_gamma], cases: [{alpha: [M], beta: [M], shape: [N]}]}
- {<<: *like, ops: [sample_exponential, sample_poisson], cases: [{lam: [M], shape: [N]}]}
- {<<: *like, ops: [sample_negative_binomial], values: {k: "lengths:5"}, cases: [{k: [M], p: [M], shape: [N]}]}
- {<<: *like, ops: [sample_generalized_negative_binomial], cases: [{mu: [M], alpha: [M], shape: [N]}]}
- {<<: *like, ops: [sample_multinomial], values: {data: shares}, cases: [{data: [M, 10], shape: [N]}]}
- {<<: *like, ops: [_sample_unique_zipfian], cases: [{range_max: 100000, shape: [N, M]}]}
- ops: [Dropout]
  training: true
  check: shape
  cases:
    - {data: [M, N], p: 0.5}
    - {data: [128, 768], p: 0.1}  # BERT
    - {data: [4, 64, 28, 28], p: 0.5, axes: [2, 3]}

# Densities
- {ops: [random_pdf_uniform], sizes: *smaller, values: {low: weights, high: above_one},
   cases: [{sample: [M, N], low: [M], high: [M]}]}
- {ops: [random_pdf_normal], sizes: *smaller, values: {sigma: above_one}, cases: [{sample: [M, N], mu: [M], sigma: [M]}]}
- {ops: [random_pdf_gamma], sizes: *smaller, cases: [{sample: [M, N], alpha: [M], beta: [M]}]}
- {ops: [random_pdf_exponential, random_pdf_poisson], sizes: *smaller, cases: [{sample: [M, N], lam: [M]}]}
- {ops: [random_pdf_negative_binomial], sizes: *smaller, cases: [{sample: [M, N], k: [M], p: [M]}]}
- {ops: [random_pdf_generalized_negative_binomial], sizes: *smaller, cases: [{sample: [M, N], mu: [M], alpha: [M]}]}
- {ops: [random_pdf_dirichlet], sizes: *smaller, values: {sample: shares}, cases: [{sample: [M, N, 2], alpha: [M, 2]}]}
