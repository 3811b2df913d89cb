"""Apache MXNet: its wheels, recipes, flavors and catalog."""
