- ops: [sum, mean, nansum, norm]
  quick: [sum]
  cases: &axes
    - {data: [256, 256], axis: 1}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
    - {data: [10000, 100], axis: 0}
- ops: [max, min]
  values: {data: distinct}
  cases: *axes
- ops: [prod, nanprod]
  values: {data: near_one}
  cases:
    - {data: [256, 256], axis: 1}
    - {data: [10000, 100], axis: 0}
