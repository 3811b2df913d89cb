"""Statistics, verdicts and findings: pure functions, no I/O."""
