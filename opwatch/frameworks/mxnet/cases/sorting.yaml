- ops: [sort]
  picks: values
  quick: [sort]
  values: &distinct {data: distinct}
  cases: &rows
    - {data: [64, 256], axis: -1}
    - {data: [M, N], axis: -1}
    - {data: [256, 64], axis: 0}
- ops: [argsort, argmax, argmin]
  picks: indices
  tolerance: 0  # its indices are floats
  values: *distinct
  backward: false
  cases: *rows
- ops: [argmax_channel]
  picks: indices
  tolerance: 0
  values: *distinct
  backward: false
  cases: [{data: [M, N]}]
- ops: [topk]
  picks: indices
  tolerance: 0
  values: *distinct
  backward: false
  cases:
    - {data: [64, 1000], k: 5}
    - {data: [M, N], k: 2, axis: 0, ret_typ: both}
    - {data: [64, 1000], k: 5, ret_typ: mask}
- ops: [topk]
  picks: indices
  tolerance: 0  # the largest values lie close together, and are only copied
  values: *distinct
  cases: [{data: [4, 100000], k: 100, ret_typ: value}]
