"""Runs inside a build's interpreter (Python 3.7 or later), with the standard library, NumPy and its framework only."""
