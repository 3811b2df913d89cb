"""Starting a process that has no framework."""


def import_framework() -> None:
    """There is none. A workload imports what it needs."""
