# `parameters` holds gates x state_size x (input + state_size + 2) numbers for each layer and direction.
- ops: [RNN]
  tf32: true
  quick: [RNN]
  values: {data: signed, parameters: weights}
  cases:
    - {data: [16, 4, 64], parameters: [33280], state: [1, 4, 64], state_cell: [1, 4, 64], state_size: 64,
       num_layers: 1, mode: lstm}
    # A word-level language model
    - {data: [35, 32, 256], parameters: [1052672], state: [2, 32, 256], state_cell: [2, 32, 256], state_size: 256,
       num_layers: 2, mode: lstm}
    - {data: [16, 4, 64], parameters: [24960], state: [1, 4, 64], state_size: 64, num_layers: 1, mode: gru}
    - {data: [16, 4, 64], parameters: [16640], state: [2, 4, 64], state_size: 64, num_layers: 1, mode: rnn_tanh,
       bidirectional: true}
    - {data: [2, 2, 4], parameters: [40], state: [1, 2, 4], state_size: 4, num_layers: 1, mode: rnn_relu}
    - {data: [101, 1, 1], parameters: [280], state: [1, 1, 7], state_cell: [1, 1, 7], state_size: 7, num_layers: 1,
       mode: lstm}
  gpu: [{data: [35, 256, 256], parameters: [1052672], state: [2, 256, 256], state_cell: [2, 256, 256], state_size: 256,
         num_layers: 2, mode: lstm}]
- ops: [SequenceMask, SequenceLast, SequenceReverse]
  values: {sequence_length: "lengths:data[0]"}
  cases: [{data: [T, C, S], sequence_length: [C], use_sequence_length: true}]
