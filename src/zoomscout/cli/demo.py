"""`zoomscout demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from zoomscout.cli.detect import detect
from zoomscout.cli.terminal import tell


def demo(folder: Annotated[Path, Argument(help="Where to write.")] = Path("demo")) -> None:
    """Compose a 4K scene from public-domain photos, search it, and draw the result."""
    from zoomscout.sources.demo_scene import SUBJECTS, compose

    scene, out, draw = folder / "composed-scene.jpg", folder / "found.jsonl", folder / "look"
    if not scene.exists():
        picture = compose()
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(scene, quality=92)
    classes = ",".join(sorted({subject for _, subject, _, _ in SUBJECTS}))
    tell("The scene is composed from public-domain photos that scikit-image ships.")
    tell(f"zoomscout detect {scene} --classes {classes} --out {out} --draw {draw}")
    detect([str(scene)], classes=classes, out=out, draw=draw)
    tell(f"Open {draw / scene.name}")
