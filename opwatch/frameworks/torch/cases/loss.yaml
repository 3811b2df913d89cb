- ops: [torch.nn.functional.cross_entropy, torch.nn.functional.nll_loss]
  quick: [torch.nn.functional.cross_entropy]
  values: &classes {input: signed, target: "below:input[1] int64"}
  dtypes: [bfloat16]
  cases:
    - {input: [256, 1000], target: [256]}
    - {input: [32, 32000], target: [32]}
    - {input: [2, 21, 56, 56], target: [2, 56, 56]}
  gpu: [{input: [512, 32000], target: [512]}]
- ops: [torch.nn.CrossEntropyLoss]
  values: *classes
  cases: [{input: [256, 1000], target: [256], label_smoothing: 0.1}]
  gpu: [{input: [8192, 1000], target: [8192], label_smoothing: 0.1}]
- ops: [torch.ops.aten.cross_entropy_loss]
  values: *classes
  cases: [{input: [64, 10], target: [64]}]
- ops: [torch.nn.functional.mse_loss, torch.nn.functional.l1_loss, torch.nn.functional.smooth_l1_loss,
        torch.nn.functional.huber_loss, torch.nn.functional.kl_div]
  cases: &paired [{input: [256, 768], target: [256, 768]}]
  gpu: [{input: [M, N], target: [M, N]}]
- ops: [torch.nn.functional.binary_cross_entropy, torch.nn.functional.binary_cross_entropy_with_logits]
  values: {target: binary}
  cases: *paired
  gpu: [{input: [M, N], target: [M, N]}]
- ops: [torch.nn.functional.cosine_similarity]
  cases: [{x1: [256, 768], x2: [256, 768]}]
  gpu: [{x1: [M, N], x2: [M, N]}]
- ops: [torch.nn.functional.triplet_margin_loss]
  cases: [{anchor: [256, 128], positive: [256, 128], negative: [256, 128]}]
  gpu: [{anchor: [M, N], positive: [M, N], negative: [M, N]}]
- ops: [torch.nn.functional.ctc_loss]
  values: {targets: lengths:28 int64, input_lengths: cycle:100 int64, target_lengths: cycle:20 int64}
  cases: [{log_probs: [100, 8, 29], targets: [8, 20], input_lengths: [8], target_lengths: [8]}]
