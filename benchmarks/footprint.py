"""Start-up time and memory of the command. Reads /proc, so Linux only."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.scenes import Scenes
from benchmarks.systems import print_table

COMMAND = [sys.executable, "-m", "zoomscout"]
PHOTOS = 1000


def start_up(scenes: Scenes) -> None:
    one_look = ["detect", scenes.paths[0], "--zoom", "none"]
    rows = [
        [name, f"{median(_seconds(arguments) for _ in range(5)):.2f}"]
        for name, arguments in (("`--help`", ["--help"]), ("One look, to exit", one_look))
    ]
    print_table("Start-up, with the export cached (median of 5)", "Command|Seconds", rows)


def memory(scenes: Scenes) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PHOTOS):
            shutil.copy(scenes.paths[number % len(scenes.paths)], Path(folder, f"{number}.jpg"))
        command = [*COMMAND, "detect", folder, "--classes", scenes.label]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            first_results = (line for line in run.stdout if "revised" not in json.loads(line))
            for count, _ in enumerate(first_results, 1):
                if count in (10, 100, 500, PHOTOS - 1):
                    status = Path(f"/proc/{run.pid}/status").read_text()
                    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
                    rows.append([count, f"{peak / 1024:,.0f}"])
    print_table(f"Memory, {scenes.name} repeated", "After photos|Peak MB", rows)


def _seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
