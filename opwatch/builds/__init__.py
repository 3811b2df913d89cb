"""Builds: naming them, making their environments, and proving what they are."""
