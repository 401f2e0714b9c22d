"""Options that several commands share."""

from typing import Annotated

from typer import Option

from zoomscout.options import Zoom

Classes = Annotated[
    str | None, Option(metavar="boat,person", help="Classes to find. [default: all]")
]
MinScore = Annotated[float, Option(help="The score from which a box counts as an object.")]
ZoomMode = Annotated[
    Zoom,
    Option(
        help="Where to look closely: auto skips only what it has shown it can; hints always "
        "skips; tiles looks everywhere; none looks once, at the whole image."
    ),
]
Recall = Annotated[float, Option(help="The share of what tiles would find that auto must keep.")]
Budget = Annotated[
    str | None, Option(metavar="1s", help="Time for an image; the best regions come first.")
]
Device = Annotated[str, Option(help="auto, cpu, torch-cpu, cuda or cuda:N.")]
