"""`zoomscout compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import Skips, phase_bar, tell


def compare(
    dataset: flags.Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for tables and plots.")],
    model: Annotated[
        list[str] | None, Option(help="A trained or Hugging Face model. Repeat for each.")
    ] = None,
    proposer: Annotated[
        list[str] | None, Option(help="A proposer alone, as for propose. Repeat for each.")
    ] = None,
    split: flags.ScoredSplit = None,
    metric: flags.MetricName = "voc07",
    count: Annotated[int, Option(help="Proposals an image that count toward recall.")] = 300,
    min_score: flags.MinScore = None,
    top: flags.Top = None,
    device: flags.Device = "auto",
) -> None:
    """Set models and proposers side by side: AP, accuracy, recall, anchors and time."""
    from zoomscout.comparing import compare
    from zoomscout.evaluation.tables import accuracy_table, summary_table

    skip = Skips("left out")
    with phase_bar() as report:
        figures = compare(
            dataset,
            out,
            models=model or [],
            proposers=proposer or [],
            split=split,
            metric=metric,
            count=count,
            min_score=min_score,
            top=top,
            device=device,
            on_progress=report,
            on_error=skip,
        )
    print(summary_table(figures))
    if metric == "accuracy":
        print(f"\n{accuracy_table(figures)}")
    tell(f"Tables and plots are in {out}.")
    skip.exit()
