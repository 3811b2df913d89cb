- ops: [relu, sigmoid, tanh, softsign, hard_sigmoid]
  quick: [sigmoid]
  elementwise: true
  values: {data: signed}
  cases:
    - {data: [256, 256]}
    - {data: [4, 4]}
    - {data: [1024, 1024]}
    - {data: [10007, 1]}
  gpu: [{data: [M, N]}]
- ops: [softmax, log_softmax, softmin]
  quick: [softmax]
  values: {data: signed}
  cases:
    - {data: [64, 1000], axis: -1}
    - {data: [5, 512, 512], axis: -1}
    - {data: [64, 21, 64], axis: 1}
    - {data: [4, 4], axis: -1}
    - {data: [10007, 3], axis: -1, temperature: 2}
  gpu: [{data: [8192, 1000], axis: -1}]
- ops: [SoftmaxActivation]
  values: {data: signed}
  cases:
    - {data: [M, 2*N]}
    - {data: [4, 21, 28, 28], mode: channel}
- ops: [Activation]
  values: {data: signed}
  cases:
    - {data: [4, 64, 56, 56], act_type: relu}
    - {data: [256, 256], act_type: softrelu}
    - {data: [256, 256], act_type: tanh}
    - {data: [M, N], act_type: sigmoid}
- ops: [LeakyReLU]
  values: {data: signed}
  cases:
    - {data: [B, C, H, W], act_type: leaky, slope: 0.1}
    - {data: [256, 256], act_type: elu}
    - {data: [256, 256], act_type: selu}
    - {data: [4, 64, 28, 28], gamma: [64], act_type: prelu}
    - {data: [128, 3072], act_type: gelu}  # BERT
