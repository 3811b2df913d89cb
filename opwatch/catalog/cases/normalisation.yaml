- ops: [BatchNorm]
  quick: [BatchNorm]
  values: {data: signed}
  cases:
    - {data: [1, 3, 224, 224], gamma: [3], beta: [3], moving_mean: [3], moving_var: [3]}
    - {data: [4, 64, 56, 56], gamma: [64], beta: [64], moving_mean: [64], moving_var: [64], fix_gamma: false}
- ops: [LayerNorm]
  quick: [LayerNorm]
  values: {data: signed}
  cases:
    - {data: [32, 768], gamma: [768], beta: [768]}
    - {data: [8, 128, 768], gamma: [768], beta: [768]}
- ops: [InstanceNorm]
  values: {data: signed}
  cases:
    - {data: [4, 32, 28, 28], gamma: [32], beta: [32]}
- ops: [L2Normalization]
  values: {data: signed}
  cases:
    - {data: [64, 512]}
    - {data: [4, 32, 28, 28], mode: channel}
- ops: [LRN]
  cases:
    - {data: [1, 96, 27, 27], nsize: 5}
- ops: [GroupNorm]
  values: {data: signed}
  cases:
    - {data: [4, 32, 28, 28], gamma: [8], beta: [8], num_groups: 8}
