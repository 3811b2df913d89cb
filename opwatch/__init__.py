"""A nightly benchmark pipeline for Apache MXNet's operators."""
