"""Prints the line of .env that lets compose's workers profile, if this host's Docker can start them so."""

import re
import subprocess

# Docker refuses a container that asks for PERFMON, unless both it and the kernel are at least this new.
OLDEST_DOCKER, OLDEST_KERNEL = (23, 0), (5, 8)
USUAL = "CHOWN"  # every container has it, so asking for it adds nothing


def grants_perfmon() -> bool:
    """False too if Docker cannot be asked, since a worker without profiles is better than none."""
    command = ["docker", "version", "--format", "{{.Server.Version}} {{.Server.KernelVersion}}"]
    try:
        said = subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return False
    if not (found := re.match(r"(\d+)\.(\d+)\S* (\d+)\.(\d+)", said)):
        return False
    numbers = tuple(map(int, found.groups()))
    return numbers[:2] >= OLDEST_DOCKER and numbers[2:] >= OLDEST_KERNEL


if __name__ == "__main__":
    print(f"PROFILING_CAPABILITY={'PERFMON' if grants_perfmon() else USUAL}")
