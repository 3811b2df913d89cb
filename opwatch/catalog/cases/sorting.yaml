- ops: [sort]
  quick: [sort]
  values: {data: distinct}
  cases: &rows
    - {data: [64, 256], axis: -1}
    - {data: [1024, 1024], axis: -1}
- ops: [argsort, argmax, argmin]
  values: {data: distinct}
  backward: false
  cases: *rows
- ops: [topk]
  values: {data: distinct}
  backward: false
  cases:
    - {data: [64, 1000], k: 5}
    - {data: [4, 100000], k: 100, ret_typ: value}
