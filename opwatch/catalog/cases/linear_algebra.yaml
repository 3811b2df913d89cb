- ops: [linalg_potrf]
  quick: [linalg_potrf]
  values: {A: definite}
  cases: &squares
    - {A: [4, 64, 64]}
    - {A: [512, 512]}
- ops: [linalg_inverse, linalg_det]
  values: {A: definite}
  cases: *squares
- ops: [linalg_potri, linalg_sumlogdiag]
  values: {A: triangular}
  cases: *squares
- ops: [linalg_syrk]
  cases: *squares
- ops: [linalg_trsm, linalg_trmm]
  values: {A: triangular}
  cases:
    - {A: [256, 256], B: [256, 256]}
- ops: [linalg_gemm2]
  cases:
    - {A: [8, 128, 128], B: [8, 128, 128]}
- ops: [linalg.syevd]
  values: {A: spectrum}
  check: magnitudes
  cases:
    - {A: [4, 32, 32]}
- ops: [linalg_gelqf]
  values: {A: triangular}
  check: magnitudes
  cases:
    - {A: [64, 128]}
