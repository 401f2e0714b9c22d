"""AP50 against time."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator


def plot_against_time(name: str, ms: dict[str, float], ap50: dict[str, float], work: Path) -> None:
    figure = Figure((5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for system, marker in zip(ms, "osD^v<>PXph", strict=False):
        axes.scatter(ms[system], ap50[system], marker=marker, s=55, label=system)
    axes.set(title=f"{name}/val", xlabel="ms an image", ylabel="AP50", xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(work / f"speed-{name}.png", dpi=90)
