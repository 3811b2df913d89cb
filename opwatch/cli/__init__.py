"""The `opwatch` command."""
