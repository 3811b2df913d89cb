- ops: [take]
  quick: [take]
  values: {indices: "below:a[axis=0]"}
  cases:
    - {a: [1000, 128], indices: [512]}
    - {a: [256, 1024], indices: [256], axis: 1}
- ops: [Embedding]
  values: {data: "below:input_dim"}
  cases:
    - {data: [32, 128], weight: [10000, 128], input_dim: 10000, output_dim: 128}
- ops: [pick]
  values: {index: "below:data[axis=-1]"}
  cases:
    - {data: [1024, 1024], index: [1024], axis: 1}
    - {data: [4, 4], index: [4], axis: 0}
- ops: [one_hot]
  values: {indices: "below:depth"}
  backward: false
  cases:
    - {indices: [1024], depth: 1000}
- ops: [gather_nd]
  values: {indices: "below:data[0]"}
  cases:
    - {data: [512, 512], indices: [2, 10000]}
- ops: [where]
  values: {condition: binary}
  cases:
    - {condition: [512, 512], x: [512, 512], y: [512, 512]}
- ops: [slice]
  cases:
    - {data: [1024, 1024], begin: [100, 100], end: [900, 900]}
- ops: [slice_axis]
  cases:
    - {data: [32, 128, 256], axis: 1, begin: 0, end: 64}
