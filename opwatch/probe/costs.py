"""What both the probe and its driver assume about the machine."""

FAULT_NS = 3000  # about what a page fault costs in a virtual machine
