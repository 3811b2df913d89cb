"""The part of the probe that knows PyTorch: its operators, tensors, devices and errors."""
