"""From a torch module on 8-bit pixels to an OpenVINO graph that gives the same results."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from zoomscout.boxes import Size
from zoomscout.detectors.framing import Framing
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime, import_openvino
from zoomscout.errors import first_line

TOLERANCE = 0.01
# Tracing can freeze a size into the graph, so the check uses another. Both suit any stride.
TRACED, CHECKED = (448, 224), (672, 448)


def measured(network: Callable[[torch.Tensor], Any], size: Size) -> tuple[Any, float]:
    """Its outputs for a black image, and its `Optics.effort`."""
    width, height = size
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        outputs = network(torch.zeros(1, height, width, 3, dtype=torch.uint8))
    return outputs, counter.get_total_flops() / (1000 * width * height)


def convert(network: torch.nn.Module, framing: Framing, graph: Path) -> str | None:
    """Write `graph`, or return the reason why no faithful one could be made."""
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            _convert(network, framing, graph)
    except Exception as error:  # the converter lacks some operation: torch will run the model
        graph.unlink(missing_ok=True)
        return first_line(error)
    return None


def _convert(network: torch.nn.Module, framing: Framing, graph: Path) -> None:
    openvino = import_openvino()
    random = np.random.default_rng(0)
    traced, checked = (
        framing(random.integers(0, 256, (height, width, 3), dtype=np.uint8))[None]
        for width, height in (framing.size or TRACED, framing.size or CHECKED)
    )
    shape = list(traced.shape) if framing.size else [1, -1, -1, 3]
    model = openvino.convert_model(network, example_input=torch.from_numpy(traced), input=shape)
    openvino.save_model(model, graph, compress_to_fp16=False)
    outputs = OpenVinoRuntime(graph, "f32").infer(checked[0])
    expected = network(torch.from_numpy(checked))
    expected = expected if isinstance(expected, tuple) else (expected,)
    for ours, theirs in zip(outputs, expected, strict=True):
        # Sorted, as models that pick their queries by score may order ties differently.
        if not np.allclose(np.sort(ours, 1), np.sort(theirs.numpy(), 1), atol=TOLERANCE):
            raise ValueError("the converted model gives other results")
