- ops: [torch.nn.functional.layer_norm]
  quick: [torch.nn.functional.layer_norm]
  values: &signed {input: signed}
  layouts: [transposed]
  dtypes: [bfloat16]
  cases: [{input: [M, N], normalized_shape: [N], weight: [N], bias: [N]}]
- ops: [torch.nn.functional.rms_norm]
  values: *signed
  dtypes: [bfloat16]
  cases: [{input: [64, 4096], normalized_shape: [4096], weight: [4096]}]
  gpu: [{input: [M, N], normalized_shape: [N], weight: [N]}]
- ops: [torch.nn.BatchNorm2d]
  quick: [torch.nn.BatchNorm2d]
  values: *signed
  layouts: [channels_last]
  dtypes: [bfloat16]
  cases: [{input: [B, C, H, W], num_features: C}]
- ops: [torch.nn.BatchNorm2d]
  values: *signed
  training: true
  backward: false
  layouts: [channels_last]
  cases: [{input: [4, 64, 28, 28], num_features: 64}]
  gpu: [{input: [B, C, H, W], num_features: 64}]
- ops: [torch.nn.BatchNorm1d]
  values: *signed
  training: true
  cases: [{input: [256, 512], num_features: 512}]
  gpu: [{input: [M, N], num_features: N}]
- ops: [torch.nn.functional.batch_norm]
  values: *signed
  backward: false
  cases: [{input: [1, 3, 224, 224], running_mean: [3], running_var: [3], weight: [3], bias: [3]}]
  gpu: [{input: [B, C, H, W], running_mean: [C], running_var: [C], weight: [C], bias: [C]}]
- ops: [torch.ops.aten._native_batch_norm_legit]
  values: *signed
  cases: [{input: [4, 64, 28, 28], weight: [64], bias: [64], training: true, momentum: 0.1, eps: 0.00001}]
  gpu: [{input: [B, C, H, W], weight: [64], bias: [64], training: true, momentum: 0.1, eps: 0.00001}]
- ops: [torch.ops.aten._native_batch_norm_legit_no_training]
  values: *signed
  backward: false
  cases: [{input: [4, 64, 28, 28], weight: [64], bias: [64], running_mean: [64], running_var: [64], momentum: 0.1,
           eps: 0.00001}]
- ops: [torch.nn.GroupNorm]
  values: *signed
  layouts: [channels_last]
  dtypes: [bfloat16]
  cases: [{input: [1, 320, 32, 32], num_groups: 32, num_channels: 320}]
  gpu: [{input: [8, 320, 64, 64], num_groups: 32, num_channels: 320}]
- ops: [torch.nn.InstanceNorm2d]
  values: *signed
  cases: [{input: [4, 64, 28, 28], num_features: 64, affine: true}]
  gpu: [{input: [B, C, H, W], num_features: 64, affine: true}]
- ops: [torch.nn.functional.normalize]
  values: *signed
  cases: [{input: [256, 768]}]
  gpu: [{input: [M, N]}]
- ops: [torch.nn.functional.local_response_norm]
  cases: [{input: [1, 64, 28, 28], size: 5}]
  gpu: [{input: [B, C, H, W], size: 5}]
