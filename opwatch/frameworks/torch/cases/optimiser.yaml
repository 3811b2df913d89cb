# What torch.optim calls, on a weight and a bias. The steps are so small that repeating them changes no time.
- ops: [torch._foreach_add_]
  quick: [torch._foreach_add_]
  backward: false
  updates_inputs: true
  dtypes: [bfloat16]
  cases: [{input: &layer [[256, 768], [256]], other: *layer, alpha: -0.0000001}]
  gpu: [{input: &large [[M, 2048], [M]], other: *large, alpha: -0.0000001}]
- ops: [torch._foreach_addcdiv_]
  backward: false
  updates_inputs: true
  cases: [{input: *layer, tensor1: *layer, tensor2: *layer, value: -0.0000001}]
  gpu: [{input: *large, tensor1: *large, tensor2: *large, value: -0.0000001}]
- ops: [torch._foreach_lerp_]
  backward: false
  updates_inputs: true
  cases: [{input: *layer, tensors1: *layer, weight: 0.1}]
  gpu: [{input: *large, tensors1: *large, weight: 0.1}]
- ops: [torch._foreach_norm, torch._foreach_sqrt]
  backward: false
  cases: [{input: *layer}]
  gpu: [{input: *large}]
- ops: [torch._fused_sgd_]
  backward: false
  updates_inputs: true
  cases: [{input: *layer, grads: *layer, momentum_buffer_list: *layer, weight_decay: 0, momentum: 0.9, lr: 0.0000001,
           dampening: 0, nesterov: false, maximize: false, is_first_step: false}]
  gpu: [{input: *large, grads: *large, momentum_buffer_list: *large, weight_decay: 0, momentum: 0.9, lr: 0.0000001,
         dampening: 0, nesterov: false, maximize: false, is_first_step: false}]
- ops: [torch._fused_adam_, torch._fused_adamw_]
  values: {state_steps: cycle:100 float32}
  backward: false
  updates_inputs: true
  cases: [{input: *layer, grads: *layer, exp_avgs: *layer, exp_avg_sqs: *layer, max_exp_avg_sqs: *layer,
           state_steps: [[1], [1]], lr: 0.0000001, beta1: 0.9, beta2: 0.999, weight_decay: 0.01, eps: 0.00000001,
           amsgrad: true, maximize: false}]
  gpu: [{input: *large, grads: *large, exp_avgs: *large, exp_avg_sqs: *large, max_exp_avg_sqs: *large,
         state_steps: [[1], [1]], lr: 0.0000001, beta1: 0.9, beta2: 0.999, weight_decay: 0.01, eps: 0.00000001,
         amsgrad: true, maximize: false}]
