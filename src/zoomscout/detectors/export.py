"""Convert a model for OpenVINO: `python -m zoomscout.detectors.export MODEL_FOLDER OUT_FOLDER`.

It is a process of its own so that torch's memory is given back before the first image.
"""

import dataclasses
import json
import sys
from pathlib import Path

from zoomscout.detectors.cache import CARD, GRAPH
from zoomscout.detectors.conversion import convert
from zoomscout.detectors.network import load_network
from zoomscout.errors import ZoomscoutError


def export(folder: Path, out: Path) -> None:
    """Write the model's card, with the reason if no faithful graph could be made."""
    network = load_network(folder)
    problem = convert(network, network.card.fixed_size, out / GRAPH)
    (out / CARD).write_text(json.dumps({**dataclasses.asdict(network.card), "problem": problem}))


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]))
    except (ZoomscoutError, OSError) as error:
        sys.exit(str(error))
