# Whole networks, with seeded weights. None has dropout, so a training step's answer can be checked.
- ops: [resnet18]
  quick: [resnet18]
  cases: [{data: [1, 3, 64, 64]}]
  gpu: [{data: [16, 3, 224, 224]}]
- ops: [resnet50, mobilenet_v2]
  layouts: [channels_last]
  cases: [{data: [1, 3, 224, 224]}]
  gpu: [{data: [32, 3, 224, 224]}]
- ops: [lstm_language_model, gru_language_model]
  quick: [lstm_language_model]
  cases: [{data: [35, 4]}]
  gpu: [{data: [35, 128]}]
- ops: [transformer_encoder, transformer_decoder]
  quick: [transformer_decoder]
  cases: [{data: [1, 16]}, {data: [1, 128]}]
  gpu: [{data: [32, 128]}]
- ops: [import_torch, save_checkpoint, load_checkpoint, data_loader]
  cases: [{}]

# The layers of a decoder of Llama's kind, on its next token and on a short prompt.
- ops: [rms_norm_layer, rotary_embedding, cached_attention, gated_mlp]
  dtypes: [bfloat16]
  cases: [{data: [1, 1, 576]}, {data: [1, 8, 576]}]
  gpu: [{data: [8, 256, 576]}]

# A training step: the forward pass, the loss, the backward pass and an update.
- ops: [resnet18]
  training: true
  cases: [{data: [4, 3, 64, 64]}]
  gpu: [{data: [32, 3, 224, 224]}]
- ops: [lstm_language_model]
  training: true
  cases: [{data: [35, 4]}]
  gpu: [{data: [35, 128]}]
- ops: [transformer_decoder]
  training: true
  cases: [{data: [2, 64]}]
  gpu: [{data: [32, 128]}]

# Under torch.compile. A cold compile takes many seconds on each side, so these are few and small.
- ops: [conv_block]
  compile: true
  cases: [{data: [1, 3, 64, 64]}]
- ops: [transformer_block]
  compile: true
  cases: [{data: [1, 16]}]
