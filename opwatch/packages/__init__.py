"""Installing from package registries: PyPI through uv, and conda-forge through rattler."""
