"""PyTorch: its releases, flavors and catalog."""
