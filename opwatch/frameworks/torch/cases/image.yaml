- ops: [torch.nn.functional.interpolate]
  quick: [torch.nn.functional.interpolate]
  layouts: [channels_last]
  dtypes: [bfloat16]
  cases:
    - {input: [1, 32, 28, 28], scale_factor: 2, mode: bilinear}
    - {input: [1, 32, 28, 28], scale_factor: 2, mode: nearest}
    - {input: [1, 3, 256, 256], size: [224, 224], mode: bicubic}
    - {input: [1, 8, 8, 16, 16], scale_factor: 2, mode: trilinear}
  gpu: [{input: [B, C, 28, 28], scale_factor: 2, mode: bilinear}]
- ops: [torch.nn.functional.interpolate]  # a photo on its way to a model
  backward: false
  layouts: [channels_last]
  dtypes: [uint8]
  cases: [{input: [1, 3, 480, 640], size: [224, 224], mode: bilinear, antialias: true}]
  gpu: [{input: [32, 3, 480, 640], size: [224, 224], mode: bilinear, antialias: true}]
- ops: [torch.ops.aten.upsample_bilinear2d]
  cases: [{input: [1, 21, 32, 32], output_size: [128, 128], align_corners: true}]
  gpu: [{input: [32, 21, 32, 32], output_size: [128, 128], align_corners: true}]
- ops: [torch.ops.aten.upsample_nearest2d]
  cases: [{input: [1, 256, 14, 14], output_size: [28, 28]}]
  gpu: [{input: [B, 256, 14, 14], output_size: [28, 28]}]
- ops: [torch.nn.functional.grid_sample]
  values: {grid: signed}
  cases: [{input: [1, 32, 56, 56], grid: [1, 56, 56, 2], align_corners: false}]
  gpu: [{input: [B, C, H, W], grid: [B, H, W, 2], align_corners: false}]
- ops: [torch.nn.functional.affine_grid]
  tf32: true
  cases: [{theta: [4, 2, 3], size: [4, 3, 56, 56], align_corners: false}]
  gpu: [{theta: [B, 2, 3], size: [B, 3, 224, 224], align_corners: false}]
- ops: [torch.nn.PixelShuffle]
  layouts: [channels_last]
  cases: [{input: [1, 64, 56, 56], upscale_factor: 2}]
  gpu: [{input: [B, C, H, W], upscale_factor: 2}]
- ops: [torch.nn.functional.channel_shuffle]
  backward: false
  cases: [{input: [4, 116, 28, 28], groups: 2}]
  gpu: [{input: [B, C, H, W], groups: 2}]
