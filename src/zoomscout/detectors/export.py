"""Convert a model for OpenVINO: `python -m zoomscout.detectors.export MODEL_FOLDER OUT_FOLDER`.

It is a process of its own so that torch's memory is given back before the first image.
"""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import torch

from zoomscout.detectors.cache import CARD, GRAPH
from zoomscout.detectors.network import Network, load_network
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime, import_openvino
from zoomscout.errors import ZoomscoutError, first_line

TOLERANCE = 0.01


def export(folder: Path, out: Path) -> None:
    """Write the model's card, with the reason if no faithful graph could be made."""
    network = load_network(folder)
    problem = None
    try:
        _convert(network, out / GRAPH)
    except Exception as error:  # the converter lacks some operation: torch will run the model
        problem = first_line(error)
    (out / CARD).write_text(json.dumps({**dataclasses.asdict(network.card), "problem": problem}))


@torch.no_grad()
def _convert(network: Network, graph: Path) -> None:
    openvino = import_openvino()
    fixed = network.card.fixed_size
    random = np.random.default_rng(0)
    # Tracing can freeze a size into the graph, so the check uses another one.
    traced, checked = (
        random.integers(0, 256, (1, height, width, 3), dtype=np.uint8)
        for width, height in ([fixed] * 2 if fixed else [(448, 320), (256, 384)])
    )
    shape = list(traced.shape) if fixed else [1, -1, -1, 3]
    model = openvino.convert_model(network, example_input=torch.from_numpy(traced), input=shape)
    openvino.save_model(model, graph, compress_to_fp16=False)
    outputs = OpenVinoRuntime(graph, "f32")([checked[0]])[0]
    for ours, theirs in zip(outputs, network(torch.from_numpy(checked)), strict=True):
        # Sorted, as models that pick their queries by score may order ties differently.
        if not np.allclose(np.sort(ours, 0), np.sort(theirs[0].numpy(), 0), atol=TOLERANCE):
            raise ValueError("the converted model gives other results")


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]))
    except (ZoomscoutError, OSError) as error:
        sys.exit(str(error))
