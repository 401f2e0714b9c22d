"""Run an exported network on the CPU, in bf16 where the processor has it."""

import importlib
import sys
from os import PathLike
from typing import Any

import numpy as np

from zoomscout.boxes import Pixels
from zoomscout.detectors.card import Table

# Prepared kernels are kept for each input shape; this bounds them over photos of many sizes.
KERNEL_CACHE = 2000


def import_openvino() -> Any:
    """Importing OpenVINO reports to an analytics service, unless its telemetry is missing."""
    missing: Any = None
    sys.modules.setdefault("openvino_telemetry", missing)
    return importlib.import_module("openvino")


class OpenVinoRuntime:
    def __init__(self, model: Any, precision: str | None = None):
        """`model` is a graph's file, or the graph."""
        core = import_openvino().Core()
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = precision or ("bf16" if has_bf16 else "f32")
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self.precision,
            "CPU_RUNTIME_CACHE_CAPACITY": KERNEL_CACHE,
        }
        self._graph = core.read_model(model) if isinstance(model, str | PathLike) else model
        self._request = core.compile_model(self._graph, "CPU", settings).create_infer_request()

    def graph(self) -> Any:
        """A copy, to change."""
        return self._graph.clone()

    def infer(self, pixels: Pixels, *others: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each output, as a batch of one."""
        return tuple(self._request.infer([pixels[None], *others]).to_tuple())

    def __call__(self, crops: list[Pixels]) -> list[Table]:
        return [(scores[0], shapes[0]) for scores, shapes in map(self.infer, crops)]
