- ops: [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN]
  tf32: true
  quick: [torch.nn.LSTM]
  values: &signed {input: signed}
  cases:
    - {input: [20, 4, 128], input_size: 128, hidden_size: 128}
    - {input: [35, 8, 200], input_size: 200, hidden_size: 200, num_layers: 2}
    - {input: [50, 1, 80], input_size: 80, hidden_size: 128, bidirectional: true}
  gpu: [{input: [35, 64, 512], input_size: 512, hidden_size: 512}]
- ops: [torch.nn.LSTMCell, torch.nn.GRUCell]
  tf32: true
  values: *signed
  dtypes: [bfloat16]
  cases: [{input: [8, 256], input_size: 256, hidden_size: 256}]
  gpu: [{input: [2048, 1024], input_size: 1024, hidden_size: 1024}]
