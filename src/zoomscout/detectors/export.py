"""Convert a model for OpenVINO: `python -m zoomscout.detectors.export MODEL OUT [PROMPT...]`.

It is a process of its own so that torch's memory is given back before the first image.
"""

import dataclasses
import json
import sys
from pathlib import Path

from zoomscout.detectors.cache import CARD, GRAPH
from zoomscout.detectors.conversion import convert
from zoomscout.detectors.torch_runtime import load_network
from zoomscout.errors import ZoomscoutError


def export(model: Path, out: Path, prompts: list[str]) -> None:
    """Write the model's card, with the reason if no faithful graph could be made."""
    network = load_network(model, prompts)
    problem = convert(network, network.card.framing, out / GRAPH)
    (out / CARD).write_text(json.dumps({**dataclasses.asdict(network.card), "problem": problem}))


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    except (ZoomscoutError, OSError) as error:
        sys.exit(str(error))
