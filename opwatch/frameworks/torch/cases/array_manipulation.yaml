- ops: [torch.cat, torch.stack]
  quick: [torch.cat]
  layouts: [transposed]
  dtypes: [bfloat16, int64]
  cases:
    - {tensors: [[M, N], [M, N]], dim: 1}
    - {tensors: [[256, 768], [256, 768]], dim: 0}
    - {tensors: [[1, 64, 28, 28], [1, 64, 28, 28]], dim: 1, layout: channels_last}
- ops: [torch.Tensor.contiguous]
  quick: [torch.Tensor.contiguous]
  backward: false
  dtypes: [bfloat16, uint8]
  cases:
    - {input: [256, 768], layout: transposed}
    - {input: [256, 768], layout: sliced}
    - {input: [4, 64, 28, 28], layout: channels_last}
    - {input: [4, 64, 28, 28], memory_format: channels_last}
  gpu: [{input: [M, N], layout: transposed}, {input: [B, C, H, W], memory_format: channels_last}]
- ops: [torch.clone, torch.triu]
  cases: [{input: [M, N]}]
- ops: [torch.Tensor.copy_]
  backward: false
  layouts: [transposed]
  cases: [{input: [256, 768], other: [256, 768]}]
  gpu: [{input: [M, N], other: [M, N]}]
- ops: [torch.ops.aten.copy]
  backward: false
  cases: [{input: [256, 768], src: [256, 768]}]
  gpu: [{input: [M, N], src: [M, N]}]
- ops: [torch.flip]
  cases: [{input: [256, 768], dims: [1]}, {input: [256, 768], dims: [0]}]
  gpu: [{input: [M, N], dims: [1]}]
- ops: [torch.roll]
  cases: [{input: [1, 56, 56, 96], shifts: [3, 3], dims: [1, 2]}]  # Swin's shifted windows
  gpu: [{input: [32, 56, 56, 96], shifts: [3, 3], dims: [1, 2]}]
- ops: [torch.Tensor.repeat]
  cases: [{input: [128, 64], repeats: [12, 2]}]
  gpu: [{input: [512, 512], repeats: [12, 4]}]
- ops: [torch.repeat_interleave]
  cases: [{input: [1, 4, 128, 64], repeats: 4, dim: 1}]  # grouped keys
  gpu: [{input: [8, 4, 1024, 128], repeats: 4, dim: 1}]
- ops: [torch.nn.functional.pad]
  layouts: [channels_last]
  cases:
    - {input: [4, 64, 28, 28], pad: [1, 1, 1, 1]}
    - {input: [4, 64, 28, 28], pad: [1, 1, 1, 1], mode: reflect}
    - {input: [4, 64, 28, 28], pad: [1, 1, 1, 1], mode: replicate}
  gpu: [{input: [B, C, H, W], pad: [1, 1, 1, 1]}]
- ops: [torch.nn.ReflectionPad1d]
  cases: [{input: [8, 64, 200], padding: 3}]
  gpu: [{input: [64, 256, 1000], padding: 3}]
- ops: [torch.nn.ReflectionPad3d, torch.nn.ReplicationPad3d]
  cases: [{input: [1, 16, 8, 28, 28], padding: 1}]
  gpu: [{input: [8, 32, 16, 56, 56], padding: 1}]

# Views move no data, so their forward time is that of a call.
- ops: [torch.permute]
  cases: [{input: [2, 64, 12, 64], dims: [0, 2, 1, 3]}]
- ops: [torch.Tensor.view]
  cases: [{input: [256, 768], size: [256, 12, 64]}]
- ops: [torch.Tensor.expand]
  cases: [{input: [1, 768], size: [256, 768]}]
- ops: [torch.unsqueeze, torch.squeeze]
  cases: [{input: [1, 256, 768], dim: 0}]
- ops: [torch.diagonal, torch.ops.aten.alias]
  cases: [{input: [256, 256]}]
- ops: [torch.select]
  cases: [{input: [4, 64, 768], dim: 1, index: 0}]
- ops: [torch.ops.aten.slice]
  cases: [{input: [256, 768], dim: 1, start: 0, end: 384}]
- ops: [torch.as_strided]
  cases: [{input: [256, 768], size: [256, 384], stride: [768, 2]}]
- ops: [torch.split_with_sizes]
  cases: [{input: [128, 768], split_sizes: [256, 256, 256], dim: 1}]
- ops: [torch.ops.aten.resize_]
  backward: false
  cases: [{input: [256, 768], size: [256, 768]}]

# Constructors
- ops: [torch.zeros]
  backward: false
  cases: [{size: [M, N]}]
- ops: [torch.full]
  backward: false
  cases: [{size: [256, 768], fill_value: 0.5}]
  gpu: [{size: [M, N], fill_value: 0.5}]
- ops: [torch.full_like]
  backward: false
  cases: [{input: [256, 768], fill_value: 0.5}]
  gpu: [{input: [M, N], fill_value: 0.5}]
- ops: [torch.ops.aten.fill]
  backward: false
  cases: [{input: [256, 768], value: 0.5}]
  gpu: [{input: [M, N], value: 0.5}]
- ops: [torch.arange]
  backward: false
  dtypes: [int64]
  cases: [{start: 0, end: 65536, step: 1}]
  gpu: [{start: 0, end: M*N, step: 1}]
- ops: [torch.scalar_tensor]
  backward: false
  cases: [{s: 0.5}]
- ops: [torch.empty]
  backward: false
  check: shape
  uninitialised: true
  cases: [{size: [256, 768]}]
- ops: [torch.empty_strided]
  backward: false
  check: shape
  uninitialised: true
  cases: [{size: [256, 768], stride: [1, 256]}]
