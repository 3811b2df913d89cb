- ops: [torch.linalg.cholesky]
  tf32: true
  quick: [torch.linalg.cholesky]
  values: &definite {input: definite, A: definite}
  dtypes: [float64]
  cases: [{input: [S, S]}, {input: [256, 8, 8]}]
  gpu: [{input: [1024, 1024]}]
- ops: [torch.linalg.inv, torch.linalg.slogdet, torch.linalg.det]
  tf32: true
  values: *definite
  cases: [{A: [128, 128]}, {A: [256, 8, 8]}]
  gpu: [{A: [512, 512]}]
- ops: [torch.linalg.solve]
  tf32: true
  values: *definite
  cases: [{A: [128, 128], B: [128, 16]}]
  gpu: [{A: [512, 512], B: [512, 64]}]
- ops: [torch.linalg.solve_triangular]
  tf32: true
  values: {input: triangular}
  cases: [{input: [128, 128], B: [128, 128], upper: false}]
  gpu: [{input: [1024, 1024], B: [1024, 1024], upper: false}]
- ops: [torch.linalg.qr, torch.linalg.svd]
  tf32: true
  values: {A: spectrum}
  check: magnitudes
  cases: [{A: [64, 64]}]
- ops: [torch.linalg.eigh]
  tf32: true
  values: {input: spectrum}
  check: magnitudes
  cases: [{input: [64, 64]}]
- ops: [torch.linalg.matrix_exp]
  tf32: true
  values: {input: weights}
  cases: [{input: [64, 64]}]
- ops: [torch.linalg.cross]
  cases: [{input: [10000, 3], other: [10000, 3]}]
  gpu: [{input: [4000000, 3], other: [4000000, 3]}]
- ops: [torch.cdist]
  tf32: true
  cases:
    - {x1: [1, 128, 64], x2: [1, 128, 64], p: 1}
    - {x1: [1, 256, 128], x2: [1, 256, 128]}
  gpu: [{x1: [1, 4096, 128], x2: [1, 4096, 128]}]
- ops: [torch.nn.functional.pdist]
  cases: [{input: [128, 64]}]
  gpu: [{input: [1024, 64]}]

- ops: [torch.fft.rfft]
  quick: [torch.fft.rfft]
  values: {input: signed}
  layouts: [transposed]
  cases:
    - {input: [256, 512]}
    - {input: [300, 400]}  # frames of speech
  gpu: [{input: [16384, 512]}]
- ops: [torch.fft.fft, torch.fft.ifft, torch.fft.irfft]
  values: {input: signed complex64}
  cases: [{input: [128, 513]}]
  gpu: [{input: [8192, 513]}]
- ops: [torch.fft.fft2, torch.fft.rfft2]
  values: {input: signed}
  cases: [{input: [1, 16, 64, 64]}]
  gpu: [{input: [8, 16, 256, 256]}]
- ops: [torch.fft.fftshift]
  cases: [{input: [256, 256]}]
  gpu: [{input: [M, N]}]
