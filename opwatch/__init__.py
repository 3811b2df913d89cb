"""A nightly benchmark pipeline for the operators of Apache MXNet and PyTorch."""
