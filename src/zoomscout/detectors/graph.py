"""An ONNX or OpenVINO file as a detector."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoomscout.boxes import Pixels, Size
from zoomscout.detectors import graph_file
from zoomscout.detectors.base import Detector
from zoomscout.detectors.card import ModelCard, Table, as_detector
from zoomscout.detectors.class_lists import in_order, read_names
from zoomscout.detectors.framing import GREY, Framing
from zoomscout.detectors.graph_file import Preprocessor
from zoomscout.detectors.graph_layouts import Outputs, UnknownLayout, recognise
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime, import_openvino
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.hub import fingerprint
from zoomscout.search.windows import Optics

MASK, TARGET_SIZE = "pixel_mask", "orig_target_sizes"  # the inputs that may follow the image


class Graph:
    """A Runtime, with its card. One blank look shows the layout of its outputs."""

    def __init__(self, path: Path, names_file: str | None, precision: str | None):
        self.path, model = path, graph_file.read_graph(path)
        self._inputs = {_name(port): port.partial_shape for port in model.inputs}
        self._outputs = {_name(port): port.partial_shape for port in model.outputs}
        fixed, notes = self._fixed_size(), graph_file.notes_on(path, model)
        self._names = read_names(names_file) if names_file else self._stored_names(notes)
        hugging_face = "pixel_values" in self._inputs
        scaling = graph_file.read_preprocessor(path) if hugging_face else Preprocessor()
        sides = _sides(notes.get("imgsz") or scaling.size)
        if not fixed and isinstance(scaling.size, dict) and scaling.size.get("height"):
            fixed = scaling.size["width"] or 0, scaling.size["height"] or 0
        side, long_side = sorted(fixed or (min(sides), max(sides)))
        size = fixed or (side, side)
        effort = _effort(model, size)
        self._runtime = OpenVinoRuntime(_on_pixels(model, scaling), precision)
        blank = np.full((size[1], size[0], 3), GREY, np.uint8)
        outputs = self._infer(blank)
        try:
            self._layout = layout = recognise(outputs, size, len(self._names), notes)
        except (UnknownLayout, ValueError):
            raise self._unknown(outputs) from None
        self._read(outputs, size)
        framing = Framing(fixed, GREY, True, int(notes.get("stride", 32)))
        optics = Optics(
            side, long_side, not fixed, layout.capacity, layout.hint_floor, effort=effort
        )
        self.card = ModelCard(
            self._names, optics, framing if layout.letterboxed else Framing(fixed), layout.nms
        )

    def __call__(self, crops: list[Pixels]) -> list[Table]:
        return [self._read(self._infer(crop), (crop.shape[1], crop.shape[0])) for crop in crops]

    def _infer(self, pixels: Pixels) -> Outputs:
        height, width, _ = pixels.shape
        others = {TARGET_SIZE: np.array([[width, height]])}
        if MASK in self._inputs:
            *_, rows, columns = _lengths(self._inputs[MASK])
            others[MASK] = np.ones((1, rows or height, columns or width), int)
        try:
            outputs = self._runtime.infer(pixels, *(others[x] for x in list(self._inputs)[1:]))
        except RuntimeError as error:
            cause = graph_file.cause_of(error)
            raise ZoomscoutError(
                f"{self.path}: fails on an input of {width}x{height} ({cause})"
            ) from error
        if any(each.shape[:1] != (1,) for each in outputs):
            raise self._refusal("its outputs do not begin with a batch of one")
        return {name: each[0] for name, each in zip(self._outputs, outputs, strict=True)}

    def _read(self, outputs: Outputs, size: Size) -> Table:
        try:
            return self._layout.read(outputs, size, len(self._names))
        except UnknownLayout:
            raise self._unknown(outputs) from None

    def _fixed_size(self) -> Size | None:
        (_, shape), *others = self._inputs.items()
        lengths = _lengths(shape)
        if len(lengths) != 4 or lengths[0] not in (1, None) or lengths[1] not in (3, None):
            raise self._refusal("its first input is not one RGB image, as [1,3,height,width]")
        if any(name not in (MASK, TARGET_SIZE) for name, _ in others):
            raise self._refusal("it needs more than an image")
        return (lengths[3], lengths[2]) if lengths[2] and lengths[3] else None

    def _stored_names(self, notes: dict[str, Any]) -> list[str]:
        if stored := notes.get("names") or notes.get("id2label"):
            return in_order(stored, self.path)
        raise self._refusal("it does not name its classes: add @names=FILE, with one a line")

    def _unknown(self, outputs: Outputs) -> ZoomscoutError:
        self._outputs = {name: [1, *each.shape] for name, each in outputs.items()}
        return self._refusal(
            f"its outputs' shapes or values fit no known layout for {len(self._names)} classes"
        )

    def _refusal(self, reason: str) -> ZoomscoutError:
        takes, gives = (
            ", ".join(f"{name} {str(shape).replace(' ', '')}" for name, shape in ports.items())
            for ports in (self._inputs, self._outputs)
        )
        return ZoomscoutError(f"{self.path}: {reason} (it takes {takes} and gives {gives})")


def graph_detector(
    path: Path, names_file: str | None, classes: Sequence[str] | None, device: str
) -> Detector:
    if device not in ("auto", "cpu", "torch-cpu"):
        raise ZoomscoutError(f"{path}: ONNX and OpenVINO files run on the CPU, not on {device}")
    try:
        graph = Graph(path, names_file, "f32" if device == "torch-cpu" else None)
    except RuntimeError as error:
        cause = graph_file.cause_of(error)
        raise ZoomscoutError(f"{path}: OpenVINO cannot run it ({cause})") from error
    digest = fingerprint(graph_file.files_of(path))
    return replace(as_detector(graph.card, graph, classes), digest=digest)


def _on_pixels(model: Any, scaling: Preprocessor) -> Any:
    """The graph with its input scaled inside it, from (1, height, width, 3) uint8."""
    openvino = import_openvino()
    gain = scaling.rescale_factor if scaling.do_rescale else 1.0
    steps = openvino.preprocess.PrePostProcessor(model)
    image = steps.input(0)
    image.tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    image.model().set_layout(openvino.Layout("NCHW"))
    image.preprocess().convert_element_type(openvino.Type.f32).scale(1 / gain)
    if scaling.do_normalize:
        image.preprocess().mean(list(scaling.image_mean)).scale(list(scaling.image_std))
    return steps.build()


def _effort(model: Any, size: Size) -> float | None:
    """See Optics. Layers whose shapes depend on values are left out."""
    sized, operations = model.clone(), 0
    sized.reshape({0: [1, 3, size[1], size[0]]})
    for node in sized.get_ops():
        kind = node.get_type_name()
        if kind in ("Convolution", "GroupConvolution", "MatMul"):
            data, weights = (_lengths(node.get_input_partial_shape(n)) for n in (0, 1))
            summed = data[-1:] if kind == "MatMul" else weights[-3:]
            lengths = [*_lengths(node.get_output_partial_shape(0))[1:], *summed]
            operations += 2 * math.prod(length or 0 for length in lengths)
    return operations / (1000 * math.prod(size)) or None


def _sides(stored: Any) -> list[int]:
    """From a number, a list or a mapping, or the text of one."""
    return list(map(int, re.findall(r"\d+", str(stored)))) or _sides(Preprocessor.size)


def _lengths(shape: Any) -> list[int | None]:
    if shape.rank.is_dynamic:
        return []
    return [side.get_length() if side.is_static else None for side in shape]


def _name(port: Any) -> str:
    return str(port.any_name if port.names else port.node.friendly_name)
