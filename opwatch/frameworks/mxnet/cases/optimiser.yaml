- ops: [sgd_update, signsgd_update]
  values: &signed {weight: signed, grad: signed}
  backward: false
  cases: [{weight: [M, N], grad: [M, N], lr: 0.01, wd: 0.0001}]
- &stateful
  ops: [sgd_mom_update, signum_update, nag_mom_update]
  values: *signed
  backward: false
  updates_inputs: true
  cases:
    - {weight: [M, N], grad: [M, N], mom: [M, N], lr: 0.01, momentum: 0.9}
    - {weight: [256, 256], grad: [256, 256], mom: [256, 256], lr: 0.01, momentum: 0.9, clip_gradient: 0.5}
- <<: *stateful
  ops: [adam_update]
  quick: [adam_update]
  cases:
    - {weight: [256, 256], grad: [256, 256], mean: [256, 256], var: [256, 256], lr: 0.001}
    - {weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], lr: 0.001}
- <<: *stateful
  ops: [_adamw_update]
  cases: [{weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], rescale_grad: [1], lr: 0.001, eta: 1}]
- <<: *stateful
  ops: [rmsprop_update]
  cases: [{weight: [M, N], grad: [M, N], n: [M, N], lr: 0.001}]
- <<: *stateful
  ops: [rmspropalex_update]
  values: {g: weights}
  # As g settles, n - g * g tends to 0, and rounding must not take it under -epsilon.
  cases: [{weight: [M, N], grad: [M, N], n: [M, N], g: [M, N], delta: [M, N], lr: 0.001, epsilon: 0.01}]
- <<: *stateful
  ops: [ftrl_update]
  cases: [{weight: [M, N], grad: [M, N], z: [M, N], n: [M, N], lr: 0.1}]
- <<: *stateful
  ops: [ftml_update]
  cases: [{weight: [M, N], grad: [M, N], d: [M, N], v: [M, N], z: [M, N], lr: 0.1, t: 5}]
- <<: *stateful
  ops: [contrib.group_adagrad_update]
  values: {grad: signed row_sparse}
  cases: [{weight: [M, N], grad: [M, N], history: [M, 1], out: weight, lr: 0.1}]
- <<: *stateful
  ops: [lamb_update_phase1]
  cases: [{weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], t: 5, wd: 0.01}]
- ops: [lamb_update_phase2]
  backward: false
  cases: [{weight: [M, N], g: [M, N], r1: [1], r2: [1], lr: 0.01}]

# Mixed precision: float16 weights and gradients, float32 state
- &mixed
  ops: [mp_sgd_update]
  values: {weight: signed float16, grad: signed float16}
  backward: false
  updates_inputs: true
  cases: [{weight: [M, N], grad: [M, N], weight32: [M, N], lr: 0.01}]
- <<: *mixed
  ops: [mp_sgd_mom_update, mp_nag_mom_update]
  cases: [{weight: [M, N], grad: [M, N], mom: [M, N], weight32: [M, N], lr: 0.01, momentum: 0.9}]
- <<: *mixed
  ops: [_mp_adamw_update]
  cases:
    - {weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], weight32: [M, N], rescale_grad: [1], lr: 0.001, eta: 1}
- <<: *mixed
  ops: [mp_lamb_update_phase1]
  cases: [{weight: [M, N], grad: [M, N], mean: [M, N], var: [M, N], weight32: [M, N], t: 5, wd: 0.01}]
- <<: *mixed
  ops: [mp_lamb_update_phase2]
  cases: [{weight: [M, N], g: [M, N], r1: [1], r2: [1], weight32: [M, N], lr: 0.01}]

# Several weights in one call: each weight's tensors in turn, as the single update takes them
- &several
  ops: [multi_sgd_update]
  backward: false
  updates_inputs: true
  cases: [{args0: &pair [[M, N], [M, N]], args1: [[M], [M]], out: &both [args0, args1], lrs: [0.1, 0.1], wds: [0, 0], num_weights: 2}]
- <<: *several
  ops: [multi_sgd_mom_update]
  cases: [{args0: &triple [[M, N], [M, N], [M, N]], args1: [[M], [M], [M]], out: *both,
           lrs: [0.1, 0.1], wds: [0, 0], momentum: 0.9, num_weights: 2}]
- <<: *several
  ops: [preloaded_multi_sgd_update]
  cases: [{args0: *pair, args1: [[M], [M], [2], [2]], out: *both, num_weights: 2}]
- <<: *several
  ops: [preloaded_multi_sgd_mom_update]
  cases: [{args0: *triple, args1: [[M], [M], [M], [2], [2]], out: *both, momentum: 0.9, num_weights: 2}]
- <<: *several
  ops: [_multi_adamw_update]
  cases: [{data: [[M, N], [M, N], [M, N], [M, N], [1]], out: data, lrs: [0.1], wds: [0], etas: [1], num_weights: 1}]
- <<: *several
  ops: [_multi_lamb_update]
  cases: [{data: [[M, N], [M, N], [M, N], [M, N]], out: data, learning_rates: [0.1], wds: [0],
           step_count: [5], num_tensors: 1}]
- &several_mixed
  ops: [multi_mp_sgd_update]
  values: {args0: signed float16}
  backward: false
  updates_inputs: true
  cases: [{args0: *pair, out: args0, args1: [M, N], lrs: [0.01], wds: [0], num_weights: 1}]
- <<: *several_mixed
  ops: [multi_mp_sgd_mom_update]
  cases: [{args0: *pair, out: args0, args1: [[M, N], [M, N]], lrs: [0.01], wds: [0], momentum: 0.9, num_weights: 1}]
- <<: *several_mixed
  ops: [preloaded_multi_mp_sgd_update]
  cases: [{args0: *pair, out: args0, args1: [[M, N], [1], [1]], num_weights: 1}]
- <<: *several_mixed
  ops: [preloaded_multi_mp_sgd_mom_update]
  cases: [{args0: *pair, out: args0, args1: [[M, N], [M, N], [1], [1]], momentum: 0.9, num_weights: 1}]
- <<: *several_mixed
  ops: [_multi_mp_adamw_update]
  cases: [{args0: *pair, out: args0, args1: [[M, N], [M, N], [M, N], [1]], lrs: [0.01], wds: [0], etas: [1],
           num_weights: 1}]
- <<: *several_mixed
  ops: [_multi_mp_lamb_update]
  cases:
    - {args0: *pair, out: args0, args1: [[M, N], [M, N], [M, N]], learning_rates: [0.01], wds: [0.01],
       step_count: [5], num_tensors: 1}
- <<: *several
  ops: [multi_sum_sq, multi_all_finite, reset_arrays]
  cases: [{data: [[M, N], [M]], num_arrays: 2}]
- ops: [all_finite]
  backward: false
  cases: [{data: [M, N]}]
- ops: [multi_lars]
  backward: false
  cases: [{lrs: [L], weights_sum_sq: [L], grads_sum_sq: [L], wds: [L], eta: 0.001, eps: 1e-5}]
