"""SAHI in an environment of its own, as its OpenCV clashes with ours."""

import json
import subprocess
import sys
import time
from pathlib import Path

import platformdirs

from benchmarks.scenes import SAHI_SIDES, Scenes
from benchmarks.systems import System
from zoomscout import Detections
from zoomscout.options import DEFAULT_MODEL, EVALUATION_FLOOR

HOME = Path(platformdirs.user_cache_dir("zoomscout-benchmarks"))
VERSION = "0.12.8"
TIMED = 3  # images; its work is the same on each


def sahi_python() -> Path:
    """The interpreter of SAHI's environment, which is set up on first use."""
    python = HOME / "sahi" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME / "sahi"], check=True)
    packages = [f"sahi=={VERSION}", "torch", "torchvision", "transformers", "timm"]
    with (HOME / "sahi.log").open("w") as log:
        install = [python, "-m", "pip", "install", *packages]
        subprocess.run(install, check=True, stdout=log, stderr=log)
    return python


class Worker:
    def __init__(self) -> None:
        python = sahi_python()
        with (HOME / "sahi.log").open("a") as log:
            script = Path(__file__).with_name("sahi_worker.py")
            self._process = subprocess.Popen(
                [python, "-P", script, DEFAULT_MODEL, str(EVALUATION_FLOOR)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def ask(self, path: str, side: int) -> str:
        print(json.dumps([path, side]), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise SystemExit(f"SAHI stopped: see {HOME / 'sahi.log'}")
        time.sleep(0.3)  # torch's threads spin for a moment after their work
        return answer

    def close(self) -> None:
        self._process.communicate()


class Sahi(System):
    """Its boxes are slow to get and never change, so they are kept. Times never are."""

    def __init__(self, worker: Worker, name: str, side: int, paths: list[str]):
        super().__init__()
        self.worker, self.side = worker, side
        self._timed = set(paths[:: -(-len(paths) // TIMED)])
        folder = HOME / f"sahi-{VERSION}-boxes" / f"{name}-{side}"
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            kept = folder / f"{Path(path).name}.json"
            if not kept.exists():
                kept.write_text(worker.ask(path, side))
            answer = json.loads(kept.read_text())
            self.found[path] = Detections(answer["boxes"], answer["scores"], answer["labels"])

    def run(self, path: str) -> None:
        if path in self._timed:
            self.ms.append(json.loads(self.worker.ask(path, self.side))["ms"])


def best_settings(worker: Worker, scenes: Scenes) -> tuple[dict[str, Sahi], list[str]]:
    """Every slice size, and the names of those within 1 AP50 of the best."""
    worker.ask(scenes.paths[0], 4000)  # warm-up
    sides = SAHI_SIDES[scenes.name]
    settings = {f"SAHI {side}": Sahi(worker, scenes.name, side, scenes.paths) for side in sides}
    scores = {name: sahi.score(scenes).ap50() for name, sahi in settings.items()}
    return settings, [name for name in settings if scores[name] >= max(scores.values()) - 1]
