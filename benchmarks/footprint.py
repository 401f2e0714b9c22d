"""Start-up time and memory of the command. Reads /proc, so Linux only."""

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
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PHOTOS + 2):  # so that the command is still running at the last count
            shutil.copy(scenes.paths[number % len(scenes.paths)], Path(folder, f"{number}.jpg"))
        detect = ["detect", folder, "--classes", scenes.label]
        rows = [
            ["defaults", *_peaks(detect, (1, 5, 20))],
            ["`--budget 300ms`", *_peaks([*detect, "--budget", "300ms"], (10, 100, 500, PHOTOS))],
        ]
    print_table(f"Memory, {scenes.name} repeated", "Options|After photos|Peak MB", rows)


def _peaks(arguments: list[str], counts: tuple[int, ...]) -> tuple[str, str]:
    peaks = []
    line = [*COMMAND, *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        for count, _ in enumerate(run.stdout, 1):
            if count in counts:
                status = Path(f"/proc/{run.pid}/status").read_text()
                peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024)
            if count == counts[-1]:
                run.terminate()
                break
    return ", ".join(map(str, counts)), ", ".join(map(str, peaks))


def _seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
