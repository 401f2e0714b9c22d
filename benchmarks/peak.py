"""A command's peak memory."""

import subprocess
import sys
from pathlib import Path

# A child's figure starts at its parent's size, so a small process comes in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_gigabytes(line: list, cwd: Path | None = None) -> float:
    return int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *line], cwd=cwd)) / 1e6
