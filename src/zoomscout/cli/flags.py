"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoomscout.options import Metric, Zoom

Area = Annotated[
    str | None,
    Option(
        metavar="POLYGON|FILE",
        help='Look only here: corners in pixels, as "0,400 1920,380 1920,700"; GeoJSON; or a mask.',
    ),
]
Bands = Annotated[
    str | None, Option(metavar="4,3,2", help="A raster's red, green and blue band; or one.")
]
Stretch = Annotated[
    str | None, Option(metavar="LOW,HIGH", help="A raster's values for black and white.")
]
Dataset = Annotated[Path, Argument(help="Labels in COCO, VOC, YOLO, CVAT, CUB or UEC layout.")]
ScoredSplit = Annotated[str | None, Option(help="[default: the one held out from training]")]
MetricName = Annotated[
    Metric, Option(help="voc07 is 11-point AP; voc is all-point; accuracy is TP/(TP+FP+FN).")
]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help=".jsonl, .json (COCO), .csv or .geojson. [default: stdout]"),
]
Draw = Annotated[Path | None, Option(metavar="DIR", help="Draw each result here.")]
Count = Annotated[int | None, Option(help="The most boxes. [default: the proposer's own]")]
Model = Annotated[str, Option(help="A model's name, file or folder.")]
ScoutFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A scout from zoomscout teach. [default: the model's own, if any]"),
]
Teach = Annotated[bool, Option(help="Let auto teach itself a scout, on a job that repays it.")]
Classes = Annotated[
    str | None, Option(metavar="boat,person", help="Classes to find. [default: all]")
]
MinScore = Annotated[
    float | None,
    Option(help="The score from which a box counts as an object. [default: the model's, or 0.5]"),
]
Top = Annotated[int | None, Option(metavar="K", help="Keep an image's K best boxes, of any class.")]
TrainingSplit = Annotated[str | None, Option(help="[default: trainval or train]")]
ZoomMode = Annotated[
    Zoom,
    Option(
        help="Where to look closely: auto skips only what it has shown it can; scout does that by "
        "the scout alone; hints always skips; "
        "tiles looks everywhere; none looks once, at the whole image."
    ),
]
Recall = Annotated[float, Option(help="The share of what tiles would find that auto must keep.")]
Budget = Annotated[
    str | None,
    Option(
        metavar="1s",
        help="Time for an image; the best regions come first, or for KDRP as many as fit.",
    ),
]
Device = Annotated[str, Option(help="auto, cpu, torch-cpu, cuda or cuda:N.")]
