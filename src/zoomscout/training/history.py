"""What a run leaves for people to read: its figures, and a plot of them."""

from pathlib import Path

import msgspec

from zoomscout.training.loop import Progress
from zoomscout.training.recipes import Recipe

HISTORY, PLOT = "training.json", "loss.png"


def write_history(out: Path, recipe: Recipe, progress: Progress, facts: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    record = facts | {"seconds": progress.seconds, "recipe": recipe}
    record |= {"validation": progress.validation, "losses": progress.losses}
    (out / HISTORY).write_bytes(msgspec.json.format(msgspec.json.encode(record)))

    figure = Figure((10, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2, sharex=True)
    for axes, rows, title in (
        (losses, progress.losses, "Loss"),
        (scores, progress.validation, "Validation"),
    ):
        axes.set(title=title, xlabel="Stages done")
        names = dict.fromkeys(name for row in rows for name in row)
        for name in (name for name in names if name not in ("at", "images", "anchors")):
            values = [row.get(name, float("nan")) for row in rows]
            axes.plot([row["at"] for row in rows], values, marker=".", label=name)
        if rows:
            axes.legend()
    losses.set_yscale("log")
    scores.set_ylim(0, 1)
    figure.savefig(out / PLOT, dpi=100)
