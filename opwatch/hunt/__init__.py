"""Searching for the inputs at which a build got worse. What it finds are cases, which a confirmation then judges."""
