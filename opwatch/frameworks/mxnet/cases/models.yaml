# Whole networks, hybridised, with seeded weights. None that is trained here has dropout, so its answer can be checked.
- ops: [resnet18_v1]
  quick: [resnet18_v1]
  cases: [{data: [1, 3, 64, 64]}]
  gpu: [{data: [16, 3, 224, 224]}]
- ops: [resnet50_v1, mobilenetv2_1.0, squeezenet1.1]
  cases: [{data: [1, 3, 224, 224]}]
  gpu: [{data: [32, 3, 224, 224]}]
- ops: [lstm_language_model, gru_language_model]
  quick: [lstm_language_model]
  cases: [{data: [35, 4]}]
  gpu: [{data: [35, 128]}]
- ops: [transformer_encoder]
  quick: [transformer_encoder]
  cases: [{data: [1, 16]}, {data: [1, 128]}]
  gpu: [{data: [32, 128]}]
- ops: [import_mxnet, save_checkpoint, load_checkpoint, data_loader]
  cases: [{}]

# The layers of a decoder of Llama's kind, on its next token and on a short prompt.
- ops: [rms_norm_layer, rotary_embedding, cached_attention, gated_mlp]
  cases: [{data: [1, 1, 576]}, {data: [1, 8, 576]}]
  gpu: [{data: [8, 256, 576]}]

# A training step: the forward pass, the loss, the backward pass and an update.
- ops: [resnet18_v1, mobilenet0.5]
  training: true
  cases: [{data: [4, 3, 64, 64]}]
  gpu: [{data: [16, 3, 224, 224]}]
- ops: [lstm_language_model]
  training: true
  cases: [{data: [35, 4]}]
- ops: [transformer_encoder]
  training: true
  cases: [{data: [2, 64]}]
