"""Questions about one build's kernels."""
