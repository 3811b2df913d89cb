- ops: [torch.nn.functional.conv2d]
  tf32: true
  quick: [torch.nn.functional.conv2d]
  values: &signed {input: signed, weight: weights}
  layouts: [channels_last]
  cases:
    - {input: [1, 64, 28, 28], weight: [64, 64, 3, 3], padding: 1}
    - {input: [B, C, H, W], weight: [C, C, 1, 1], bias: [C]}
    - {input: [1, 3, 224, 224], weight: [64, 3, 7, 7], stride: 2, padding: 3}  # ResNet's first
    - {input: [1, 512, 7, 7], weight: [512, 512, 3, 3], padding: 1}  # and its last
    - {input: [1, 64, 28, 28], weight: [64, 64, 3, 3], padding: 2, dilation: 2}
  gpu: [{input: [B, C, H, W], weight: [C, C, 3, 3], padding: 1},
        {input: [B, C, H, W], weight: [C, C, 3, 3], padding: 1, layout: channels_last},
        {input: [B, 3, 224, 224], weight: [64, 3, 7, 7], stride: 2, padding: 3}]
- ops: [torch.nn.functional.conv2d]  # MobileNet's depthwise
  tf32: true
  values: *signed
  layouts: [channels_last]
  dtypes: [bfloat16]
  cases: [{input: [1, 144, 28, 28], weight: [144, 1, 3, 3], padding: 1, groups: 144}]
  gpu: [{input: [B, 144, H, W], weight: [144, 1, 3, 3], padding: 1, groups: 144}]
- ops: [torch.nn.functional.conv1d]
  tf32: true
  quick: [torch.nn.functional.conv1d]
  values: *signed
  dtypes: [bfloat16]
  cases:
    - {input: [8, 64, 200], weight: [64, 64, 3], stride: 2}
    - {input: [1, 80, 1000], weight: [256, 80, 3], padding: 1}  # speech's first
  gpu: [{input: [32, 256, 1000], weight: [256, 256, 3], stride: 2}]
- ops: [torch.nn.functional.conv3d]
  tf32: true
  values: *signed
  layouts: [channels_last]
  cases: [{input: [1, 16, 8, 28, 28], weight: [16, 16, 3, 3, 3], padding: 1}]
  gpu: [{input: [8, 32, 16, 56, 56], weight: [32, 32, 3, 3, 3], padding: 1}]
- ops: [torch.nn.functional.conv_transpose1d]
  tf32: true
  values: *signed
  cases: [{input: [1, 128, 200], weight: [128, 64, 16], stride: 8, padding: 4}]
  gpu: [{input: [32, 128, 400], weight: [128, 64, 16], stride: 8, padding: 4}]
- ops: [torch.nn.functional.conv_transpose2d]
  tf32: true
  values: *signed
  layouts: [channels_last]
  cases: [{input: [1, 64, 28, 28], weight: [64, 32, 4, 4], stride: 2, padding: 1}]
  gpu: [{input: [B, 64, 28, 28], weight: [64, 32, 4, 4], stride: 2, padding: 1}]
- ops: [torch.nn.Conv2d]
  tf32: true
  values: *signed
  layouts: [channels_last]
  cases: [{input: [1, 3, 224, 224], in_channels: 3, out_channels: 192, kernel_size: 16, stride: 16}]  # ViT's patches
  gpu: [{input: [B, 3, 224, 224], in_channels: 3, out_channels: 768, kernel_size: 16, stride: 16}]
- ops: [torch.nn.functional.unfold]
  cases: [{input: [1, 64, 28, 28], kernel_size: 3}]
  gpu: [{input: [8, C, H, W], kernel_size: 3}]
- ops: [torch.nn.functional.fold]
  cases: [{input: [1, 576, 676], output_size: [28, 28], kernel_size: 3}]
  gpu: [{input: [8, 576, 2916], output_size: [56, 56], kernel_size: 3}]
