"""Plain Python, for packages that use neither framework."""
