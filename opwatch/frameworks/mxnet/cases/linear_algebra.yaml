- ops: [linalg_potrf]
  tf32: true
  quick: [linalg_potrf]
  values: {A: definite}
  cases: &squares
    - {A: [4, 64, 64]}
    - {A: [S, S]}
- ops: [linalg_inverse, linalg_det, linalg_slogdet]
  tf32: true
  values: {A: definite}
  cases: *squares
- ops: [linalg_potri, linalg_sumlogdiag]
  tf32: true
  values: {A: triangular}
  cases: *squares
- ops: [linalg_syrk, linalg_extractdiag, linalg_extracttrian]
  tf32: true
  cases: *squares
- ops: [linalg_makediag]
  cases: [{A: [S]}]
- ops: [linalg_maketrian]
  sizes: {L: [32896, 10, 703]}  # the triangles of 256, 4 and 37 rows
  cases: [{A: [L]}]
- ops: [linalg_trsm, linalg_trmm]
  tf32: true
  values: {A: triangular}
  cases:
    - {A: [S, S], B: [S, S]}
    - {A: [128, 128], B: [128, 128], rightside: true, transpose: true}
- ops: [linalg_gemm2]
  tf32: true
  cases:
    - {A: [8, 128, 128], B: [8, 128, 128]}
    - {A: [S, S], B: [S, S], transpose_b: true}
- ops: [linalg_gemm]
  tf32: true
  cases: [{A: [S, S], B: [S, S], C: [S, S]}]
- ops: [linalg.syevd]
  tf32: true
  tolerance: 0.01  # the vectors' small elements carry the rounding of the largest eigenvalue
  values: {A: spectrum}
  check: magnitudes
  sizes: {S: [128, 4, 37]}
  cases: [{A: [S, S]}]
- ops: [linalg_gelqf]
  tf32: true
  values: {A: triangular}
  check: magnitudes
  sizes: {S: [128, 4, 37]}
  cases: [{A: [S, 2*S]}]
