"""Ways to run opwatch unattended. Nothing here is in the wheel."""
