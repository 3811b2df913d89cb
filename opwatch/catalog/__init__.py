"""The cases: what is measured."""
