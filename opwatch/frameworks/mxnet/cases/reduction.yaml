- ops: [sum, mean, nansum, norm]
  quick: [sum]
  cases: &axes
    - {data: [256, 256], axis: 1}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
    - {data: [10000, 100], axis: 0}
    - {data: [10007, 1], axis: 1}
  gpu: [{data: [M, N], axis: 1}, {data: [M, N], axis: 0}]
- ops: [max, min]
  values: {data: distinct}
  cases: *axes
  gpu: [{data: [M, N], axis: 1}]
- ops: [prod, nanprod]
  values: {data: near_one}
  cases:
    - {data: [M, N], axis: 0}
    - {data: [256, 256], axis: 1}
- ops: [moments]
  cases: [{data: [M, N], axes: [0]}]
- ops: [cumsum]
  cases:
    - {a: [M, N], axis: 0}
    - {a: [256, 256], axis: 1}
- ops: [histogram]
  backward: false
  cases: [{a: [L], bins: 10, range: [0, 1]}]
