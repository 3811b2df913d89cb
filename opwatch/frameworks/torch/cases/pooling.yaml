- ops: [torch.nn.functional.max_pool2d]
  picks: windows
  quick: [torch.nn.functional.max_pool2d]
  values: &distinct {input: distinct}
  layouts: [channels_last]
  cases:
    - {input: [1, 64, 56, 56], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1]}
    - {input: [B, C, H, W], kernel_size: 2}
  gpu: [{input: [32, C, H, W], kernel_size: [3, 3], stride: [2, 2], padding: [1, 1]}]
- ops: [torch.nn.functional.avg_pool2d]
  layouts: [channels_last]
  dtypes: [bfloat16]
  cases: [{input: [B, C, H, W], kernel_size: 2}]
- ops: [torch.nn.functional.adaptive_avg_pool2d]
  layouts: [channels_last]
  cases:
    - {input: [4, 64, 28, 28], output_size: [3, 3]}
    - {input: [4, 2048, 7, 7], output_size: [1, 1]}
  gpu: [{input: [B, C, H, W], output_size: [3, 3]}]
- ops: [torch.nn.functional.adaptive_max_pool2d]
  picks: windows
  values: *distinct
  cases: [{input: [4, 64, 28, 28], output_size: [3, 3]}]
  gpu: [{input: [B, C, H, W], output_size: [3, 3]}]
- ops: [torch.nn.functional.max_pool1d, torch.nn.functional.avg_pool1d, torch.ops.aten.avg_pool1d]
  picks: windows
  values: *distinct
  cases: [{input: [8, 64, 256], kernel_size: [3]}]
  gpu: [{input: [64, 256, 512], kernel_size: [3]}]
- ops: [torch.nn.functional.adaptive_avg_pool1d, torch.ops.aten.adaptive_avg_pool1d]
  cases: [{input: [8, 64, 256], output_size: [10]}]
  gpu: [{input: [64, 256, 512], output_size: [10]}]
- ops: [torch.nn.functional.max_pool3d, torch.nn.functional.avg_pool3d]
  picks: windows
  values: *distinct
  layouts: [channels_last]
  cases: [{input: [1, 16, 8, 28, 28], kernel_size: 2}]
  gpu: [{input: [8, 16, 16, 56, 56], kernel_size: 2}]
- ops: [torch.nn.functional.adaptive_avg_pool3d]
  cases: [{input: [1, 16, 8, 28, 28], output_size: [2, 7, 7]}]
  gpu: [{input: [8, 16, 16, 56, 56], output_size: [2, 7, 7]}]
- ops: [torch.nn.MaxPool2d]
  picks: windows
  values: *distinct
  backward: false
  dtypes: [bfloat16]
  cases: [{input: [1, 128, 28, 28], kernel_size: 2}]
