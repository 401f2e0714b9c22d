"""AP50 against time."""

from pathlib import Path

from matplotlib.figure import Figure


def plot_against_time(name: str, ms: dict[str, float], ap50: dict[str, float], work: Path) -> None:
    figure = Figure((5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for system, marker in zip(ms, "osD^v<>PXph", strict=False):
        axes.scatter(ms[system], ap50[system], marker=marker, s=55, label=system)
    axes.set(title=f"{name}/val", xlabel="ms an image", ylabel="AP50", xscale="log")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(work / f"speed-{name}.png", dpi=90)
