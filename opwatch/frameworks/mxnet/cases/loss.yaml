- ops: [softmax_cross_entropy, SoftmaxOutput, SVMOutput]
  quick: [softmax_cross_entropy]
  values: {data: signed, label: "below:data[1]"}
  cases:
    - {data: [64, 1000], label: [64]}  # ImageNet
    - {data: [M, 2*N], label: [M]}
- ops: [smooth_l1]
  elementwise: true
  values: {data: signed}
  cases: [{data: [M, N], scalar: 2}]
- ops: [LinearRegressionOutput, LogisticRegressionOutput, MAERegressionOutput]
  cases: [{data: [M, N], label: [M, N]}]
- ops: [MakeLoss, make_loss]
  cases: [{data: [M, N]}]
- ops: [CTCLoss]
  values: {data: signed, label: "lengths:2"}  # 1 and 2: label 0 is the blank
  sizes: {T: [256, 8, 149]}
  cases:
    - {data: [50, 16, 30], label: [16, 10]}
    - {data: [T, B, C], label: [B, 3]}
- ops: [contrib.hawkesll]
  values: {marks: "below:lda[1] int32", valid_length: "lengths:lags[1]", max_time: "cycle:1000",
           lags: "lengths:2"}
  cases:
    - {lda: [T, C], alpha: [C], beta: [C], state: [T, C], lags: [T, S], marks: [T, S], valid_length: [T], max_time: [T]}
