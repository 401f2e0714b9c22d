"""Run an exported network's convolutions in 8-bit integers, over the ranges seen on some scenes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoomscout.boxes import Pixels
from zoomscout.detectors.base import Detector, Predict
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime, import_openvino

Ranges = Mapping[str, tuple[float, float]]  # of each convolution's input, by its name


@dataclass(frozen=True)
class Exported:
    """A detector's `predict`, the runtime that it uses, and how to make it use another."""

    predict: Predict
    runtime: OpenVinoRuntime
    on_runtime: Callable[[OpenVinoRuntime], Predict]


def exported_of(detector: Detector) -> Exported | None:
    """None also if its `predict` has been replaced, as by a wrapper."""
    exported = detector.exported
    return exported if exported and exported.predict is detector.predict else None


def faster(detector: Detector, ranges: Ranges) -> Detector:
    """In 8 bits, as far as that can be had."""
    if not (ranges and (exported := exported_of(detector))):
        return detector
    return replace(detector, predict=exported.on_runtime(in_eight_bits(exported.runtime, ranges)))


class Gauge(OpenVinoRuntime):
    """Gives what `runtime` does, and notes the ranges meanwhile."""

    def __init__(self, runtime: OpenVinoRuntime):
        openvino, graph = import_openvino(), runtime.graph()
        operations, layers = openvino.opset13, _convolutions(graph)
        ends = [
            operations.reshape(end(layer.input_value(0), np.arange(4)), [1], False)
            for layer in layers.values()
            for end in (operations.reduce_min, operations.reduce_max)
        ]
        graph.add_results([operations.result(operations.concat(ends, 0))] if ends else [])
        self._names, self._seen = list(layers), list[np.ndarray]()
        super().__init__(graph)

    def infer(self, pixels: Pixels, *others: np.ndarray) -> tuple[np.ndarray, ...]:
        outputs = super().infer(pixels, *others)
        self._seen += outputs[-1:] if self._names else ()
        return outputs[:-1] if self._names else outputs

    @property
    def ranges(self) -> Ranges:
        """Wide enough for most inputs: the very widest would leave few levels for the rest."""
        if not self._seen:
            return {}
        seen = np.reshape(self._seen, (len(self._seen), -1, 2))
        lows, highs = np.percentile(seen[..., 0], 25, 0), np.percentile(seen[..., 1], 75, 0)
        return dict(zip(self._names, zip(lows.tolist(), highs.tolist(), strict=True), strict=True))


def in_eight_bits(runtime: OpenVinoRuntime, ranges: Ranges) -> OpenVinoRuntime:
    """`runtime` itself if the ranges are of another export, or the processor is an older one.

    Those without bf16 may lack the 8-bit instructions that do not overflow.
    """
    if not ranges or runtime.precision != "bf16":
        return runtime
    quantise, graph = import_openvino().opset13.fake_quantize, runtime.graph()
    layers = _convolutions(graph)
    if layers.keys() != ranges.keys():
        return runtime
    for name, layer in layers.items():
        source, weights = layer.input_value(0), layer.input_value(1)
        if source.get_node().get_type_name() != "FakeQuantize":
            low, high = ranges[name]
            ends = (0, high) if low >= 0 else np.multiply(max(-low, high), (-1, 127 / 128))
            # Shortcuts too, so that a residual block stays in 8 bits from end to end.
            users = source.get_target_inputs()
            levels = quantise(source, *np.tile(np.float32(np.add(ends, (0, 1e-6))), 2), 256)
            for user in users:
                if user.get_node().get_type_name() in ("Convolution", "Add"):
                    user.replace_source_output(levels.output(0))
        top = np.abs(weights.get_node().get_data()).max((1, 2, 3), keepdims=True).clip(min=1e-12)
        layer.input(1).replace_source_output(quantise(weights, -top, top, -top, top, 255).output(0))
    return OpenVinoRuntime(graph)


def _convolutions(graph: Any) -> dict[str, Any]:
    """But for the first, which sees the pixels, and a network's last, whose values are wanted."""
    layers = [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
        and node.get_input_partial_shape(1).rank.get_length() == 4
        and node.input_value(1).get_node().get_type_name() == "Constant"
    ]
    return {layer.get_friendly_name(): layer for layer in layers[1:-1]}
