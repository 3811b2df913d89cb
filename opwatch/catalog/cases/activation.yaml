- ops: [relu, sigmoid, tanh, softsign, hard_sigmoid]
  quick: [sigmoid]
  values: {data: signed}
  cases:
    - {data: [256, 256]}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
- ops: [softmax, log_softmax, softmin]
  quick: [softmax]
  values: {data: signed}
  cases:
    - {data: [64, 1000], axis: -1}
    - {data: [5, 512, 512], axis: -1}
    - {data: [64, 21, 64], axis: 1}
- ops: [Activation]
  values: {data: signed}
  cases:
    - {data: [4, 64, 56, 56], act_type: relu}
    - {data: [256, 256], act_type: softrelu}
    - {data: [256, 256], act_type: tanh}
- ops: [LeakyReLU]
  values: {data: signed}
  cases:
    - {data: [4, 64, 28, 28], act_type: leaky, slope: 0.1}
    - {data: [256, 256], act_type: elu}
    - {data: [128, 3072], act_type: gelu}
