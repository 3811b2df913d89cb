- ops: [BatchNorm]
  quick: [BatchNorm]
  values: &signed {data: signed}
  cases:
    - {data: [1, 3, 224, 224], gamma: [3], beta: [3], moving_mean: [3], moving_var: [3]}
    # ResNet's first stage
    - {data: [4, 64, 56, 56], gamma: [64], beta: [64], moving_mean: [64], moving_var: [64], fix_gamma: false}
  gpu: [{data: [B, C, H, W], gamma: [C], beta: [C], moving_mean: [C], moving_var: [C], fix_gamma: false}]
- ops: [BatchNorm]
  values: *signed
  training: true
  backward: false
  cases: &statistics
    - {data: [B, C, H, W], gamma: [C], beta: [C], moving_mean: [C], moving_var: [C], fix_gamma: false}
- ops: [contrib.BatchNormWithReLU]
  values: *signed
  cases: *statistics
- ops: [contrib.SyncBatchNorm]
  values: *signed
  backward: false  # its training mode waits for the other devices
  cases: [{data: [B, C, H, W], gamma: [C], beta: [C], moving_mean: [C], moving_var: [C], key: layer}]
- ops: [LayerNorm]
  quick: [LayerNorm]
  values: *signed
  cases:
    - {data: [32, 768], gamma: [768], beta: [768]}
    - {data: [8, 128, 768], gamma: [768], beta: [768]}  # BERT
    - {data: [B, C, H, W], gamma: [C], beta: [C], axis: 1}
- ops: [InstanceNorm]
  values: *signed
  cases: [{data: [B, C, H, W], gamma: [C], beta: [C]}]
- ops: [GroupNorm]
  values: *signed
  cases:
    - {data: [4, 32, 28, 28], gamma: [8], beta: [8], num_groups: 8}
    - {data: [B, 2*C, H, W], gamma: [2], beta: [2], num_groups: 2}
- ops: [L2Normalization]
  values: *signed
  cases:
    - {data: [M, 3*N]}
    - {data: [4, 32, 28, 28], mode: channel}
    - {data: [4, 32, 28, 28], mode: spatial}
- ops: [LRN]
  sizes: {B: [1, 1, 3]}
  cases:
    - {data: [1, 96, 27, 27], nsize: 5}  # AlexNet
    - {data: [B, C, H, W], nsize: 3}
