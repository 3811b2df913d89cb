- ops: [softmax_cross_entropy, SoftmaxOutput]
  quick: [softmax_cross_entropy]
  values: {data: signed, label: "below:data[1]"}
  cases:
    - {data: [64, 1000], label: [64]}
    - {data: [1024, 1024], label: [1024]}
- ops: [smooth_l1]
  values: {data: signed}
  cases:
    - {data: [256, 256], scalar: 2}
    - {data: [1024, 1024], scalar: 2}
- ops: [LinearRegressionOutput, LogisticRegressionOutput, MAERegressionOutput]
  cases:
    - {data: [256, 256], label: [256, 256]}
- ops: [CTCLoss]
  values: {data: signed, label: "lengths:2"}  # 1 and 2: label 0 is the blank
  cases:
    - {data: [50, 16, 30], label: [16, 10]}
