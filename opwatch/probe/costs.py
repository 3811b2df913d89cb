"""What both the probe and its driver assume about the machine."""

FAULT_NS = 3000  # about what a page fault costs in a virtual machine
LONG_NS = 10_000_000  # in a call as long as this, what only a first call does hardly shows
