# Each case runs as written, and again hybridised.
- &block
  ops: [gluon.nn.Dense]
  tf32: true
  quick: [gluon.nn.Dense]
  hybridize: true
  values: {data: signed}
  cases:
    - {data: [64, 512], units: 1000}  # ResNet-18's classifier
    - {data: [M, N], units: T, activation: relu}
- &layer
  <<: *block
  ops: [gluon.nn.Conv1D, gluon.nn.Conv1DTranspose]
  quick: []
  cases: [{data: [B, C, S], channels: C, kernel_size: 3}]
- <<: *layer
  ops: [gluon.nn.Conv2D, gluon.nn.Conv2DTranspose]
  cases:
    - {data: [1, C, H, W], channels: C, kernel_size: 3, padding: 1}
    - {data: [1, 64, 28, 28], channels: 128, kernel_size: 3, strides: 2, padding: 1, use_bias: false}  # ResNet
- <<: *layer
  ops: [gluon.nn.Conv3D]
  sizes: &volumes {C: [8, 2, 3], H: [24, 4, 19], W: [24, 4, 3]}
  cases: [{data: [1, C, 4, H, W], channels: C, kernel_size: 3, padding: 1}]
- <<: *layer
  ops: [gluon.nn.Conv3DTranspose]
  sizes: *volumes
  cases: [{data: [1, C, 4, H, W], channels: C, kernel_size: 3}]
- &pool
  <<: *layer
  ops: [gluon.nn.MaxPool2D, gluon.nn.AvgPool2D, gluon.nn.GlobalMaxPool2D, gluon.nn.GlobalAvgPool2D]
  tf32: false
  picks: windows
  values: {data: distinct}
  cases: &maps [{data: [B, C, H, W]}]
- {<<: *pool, ops: [gluon.nn.MaxPool1D, gluon.nn.AvgPool1D], cases: [{data: [B, C, H*W]}]}
- {<<: *pool, ops: [gluon.nn.MaxPool3D, gluon.nn.AvgPool3D], cases: [{data: [1, C, 4, H, W]}]}
- {<<: *layer, ops: [gluon.nn.BatchNorm, gluon.nn.InstanceNorm, gluon.nn.LayerNorm, gluon.nn.GroupNorm], tf32: false,
   cases: *maps}
- {<<: *layer, ops: [gluon.nn.PReLU, gluon.nn.Swish, gluon.nn.GELU], tf32: false, cases: [{data: [M, N]}]}
- {<<: *layer, ops: [gluon.nn.Dropout], tf32: false, training: true, check: shape, cases: [{data: [M, N], rate: 0.5}]}
- <<: *layer
  ops: [gluon.nn.Embedding]
  tf32: false
  values: {data: "below:input_dim"}
  cases: [{data: [M], input_dim: M, output_dim: N}]
- <<: *layer
  ops: [gluon.rnn.RNN, gluon.rnn.LSTM, gluon.rnn.GRU]
  cases:
    - {data: [T, B, 2*C], hidden_size: 2*C}
    - {data: [8, 16, 64], hidden_size: 64, num_layers: 2, bidirectional: true, layout: NTC}

# Losses
- &loss
  ops: [gluon.loss.L1Loss, gluon.loss.L2Loss, gluon.loss.HuberLoss, gluon.loss.HingeLoss, gluon.loss.LogisticLoss,
        gluon.loss.SigmoidBinaryCrossEntropyLoss, gluon.loss.KLDivLoss]
  hybridize: true
  sizes: {M: [256, 4, 10007], N: [256, 4, 1]}
  values: {pred: signed}
  cases: [{pred: [M, N], label: [M, N]}]
- <<: *loss
  ops: [gluon.loss.SoftmaxCrossEntropyLoss]
  values: {pred: signed, label: "below:pred[1]"}
  cases: [{pred: [M, 2*N], label: [M]}]
- {<<: *loss, ops: [gluon.loss.TripletLoss], cases: [{pred: [M, N], positive: [M, N], negative: [M, N]}]}
- <<: *loss
  ops: [gluon.loss.CTCLoss]
  values: {pred: signed, label: "below:2"}
  sizes: {T: [256, 8, 149]}
  cases: [{pred: [B, T, C], label: [B, 3]}]

# Chains, and the same as MKL-DNN fuses them for inference
- <<: *layer
  ops: [gluon.nn.Conv2D+BatchNorm+Activation]
  cancels: true  # BatchNorm takes away the convolution's bias, whose gradient is therefore 0
  cases:
    - &convolution {data: [1, C, H, W], conv2d.channels: C, conv2d.kernel_size: 3, conv2d.padding: 1,
                    activation.activation: relu}
- <<: *layer
  ops: [gluon.nn.Dense+Activation]
  cases: [&dense {data: [M, N], dense.units: T, activation.activation: relu}]
- <<: *layer
  ops: [gluon.nn.Dense+GELU+LayerNorm]
  cases: [{data: [T, 8*C], dense.units: 32*C}]
- ops: [gluon.nn.Conv2D+BatchNorm+Activation]
  tf32: true
  values: {data: signed}
  backward: false
  cases: [{<<: *convolution, backend: MKLDNN}]
- ops: [gluon.nn.Dense+Activation]
  tf32: true
  values: {data: signed}
  backward: false
  cases: [{<<: *dense, backend: MKLDNN}]
