"""Results as a PASCAL VOC data set: `JPEGImages/` and `Annotations/`."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from zoomscout.results import Result
from zoomscout.search.scan import Source
from zoomscout.writers.labelled import LabelledImages

EDGES = "xmin", "ymin", "xmax", "ymax"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class VocLabels:
    """Boxes count from 1 and include their last pixel. VOC has no class numbers to need `names`."""

    def __init__(
        self, folder: str | Path, inputs: Sequence[str], names: Sequence[str] | None = None
    ):
        self._dataset = LabelledImages(Path(folder), "voc", inputs, "JPEGImages")

    def write(self, result: Result, source: Source) -> None:
        stem, suffix = self._dataset.place(result)
        edges = result.boxes.clip(0, [result.width, result.height] * 2)
        edges[:, :2] += 1
        rows = result.labels.tolist(), result.scores.tolist(), edges.round(4).tolist()
        text = (
            '<?xml version="1.0" encoding="utf-8"?>\n<annotation>\n'
            f"  <filename>{_text(Path(stem + suffix).name)}</filename>\n"
            f"  <size><width>{result.width}</width><height>{result.height}</height>"
            f"<depth>3</depth></size>\n{''.join(map(_object, *rows))}</annotation>\n"
        )
        self._dataset.write(result, source, f"Annotations/{stem}.xml", text.encode())


def _object(name: str, score: float, box: list[float]) -> str:
    edges = "".join(f"<{tag}>{edge:.12g}</{tag}>" for tag, edge in zip(EDGES, box, strict=True))
    return (
        f"  <object>\n    <name>{_text(name)}</name>\n    <score>{score:.5g}</score>\n"
        "    <pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>\n"
        f"    <bndbox>{edges}</bndbox>\n  </object>\n"
    )


def _text(name: str) -> str:
    """XML has no way to hold a control character, so that is spelt out."""
    return escape(_NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), name))
