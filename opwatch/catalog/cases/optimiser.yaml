- ops: [sgd_update, signsgd_update]
  values: &signed {weight: signed, grad: signed}
  backward: false
  cases:
    - {weight: [4, 4], grad: [4, 4], lr: 0.01}
    - {weight: [1024, 1024], grad: [1024, 1024], lr: 0.01, wd: 0.0001}
- ops: [sgd_mom_update, signum_update]
  values: *signed
  backward: false
  updates_inputs: true
  cases:
    - {weight: [1024, 1024], grad: [1024, 1024], mom: [1024, 1024], lr: 0.01, momentum: 0.9}
- ops: [adam_update]
  quick: [adam_update]
  values: *signed
  backward: false
  updates_inputs: true
  cases:
    - {weight: [256, 256], grad: [256, 256], mean: [256, 256], var: [256, 256], lr: 0.001}
    - {weight: [1024, 1024], grad: [1024, 1024], mean: [1024, 1024], var: [1024, 1024], lr: 0.001}
- ops: [rmsprop_update]
  values: *signed
  backward: false
  updates_inputs: true
  cases:
    - {weight: [512, 512], grad: [512, 512], n: [512, 512], lr: 0.001}
- ops: [ftrl_update]
  values: *signed
  backward: false
  updates_inputs: true
  cases:
    - {weight: [512, 512], grad: [512, 512], z: [512, 512], n: [512, 512], lr: 0.1}
