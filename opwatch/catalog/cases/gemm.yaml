- ops: [FullyConnected]
  quick: [FullyConnected]
  values: {data: signed, weight: weights}
  cases:
    - {data: [5, 2048], weight: [512, 2048], num_hidden: 512, no_bias: true}
    - {data: [64, 512], weight: [1000, 512], bias: [1000], num_hidden: 1000}
    - {data: [8, 128, 768], weight: [768, 768], bias: [768], num_hidden: 768, flatten: false}
- ops: [dot]
  quick: [dot]
  cases:
    - {lhs: [256, 256], rhs: [256, 256]}
    - {lhs: [4, 4], rhs: [4, 4]}
    - {lhs: [1024, 1024], rhs: [1024, 1024]}
    - {lhs: [1000, 10], rhs: [1000, 10], transpose_b: true}
- ops: [batch_dot]
  cases:
    - {lhs: [12, 128, 64], rhs: [12, 128, 64], transpose_b: true}
    - {lhs: [32, 16, 16], rhs: [32, 16, 16]}
