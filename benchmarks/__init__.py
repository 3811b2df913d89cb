"""Programs that measure opwatch itself. Run one at a time, on an idle host: `python -m benchmarks.NAME --help`."""
