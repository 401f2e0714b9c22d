"""ONNX and OpenVINO files: their layouts, their refusals, and a fixed input in every mode."""

import json

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch.nn.functional import avg_pool2d, max_pool2d

import zoomscout
from tests.helpers import assert_boxes, scattered, scene
from tests.test_adapters import PHOTO, assert_among
from tests.test_detectors import by_the_library, tiny_model
from zoomscout import Finder, ZoomscoutError, load_detector
from zoomscout.detectors.load import class_names, stored_selection
from zoomscout.detectors.selection import Selection

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)

CELLS = 8 * 8 + 4 * 4 + 2 * 2  # of an input of 64 pixels
WIDE = np.zeros((64, 128, 3), np.uint8)  # so 16 rows of padding, at half size


def planted(path, outputs, inputs=None, names="{0: 'ant', 1: 'no'}"):
    """An ONNX file that always gives `outputs`."""
    make, tensor = onnx.helper, onnx.TensorProto
    arrays = {name: np.float32(each)[None] for name, each in outputs.items()}
    graph = make.make_graph(
        [
            make.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(each))
            for name, each in arrays.items()
        ],
        "planted",
        [
            make.make_tensor_value_info(name, tensor.FLOAT, shape)
            for name, shape in (inputs or {"images": [1, 3, 64, 64]}).items()
        ],
        [make.make_tensor_value_info(name, tensor.FLOAT, x.shape) for name, x in arrays.items()],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    make.set_model_props(model, {"names": names} if names else {})
    onnx.save(model, path)
    return path


def rows(count, *given):
    return np.pad(given, ((0, count - len(given)), (0, 0)))


def test_yolov5_multiplies_its_two_scores_and_suppresses_repeats(tmp_path):
    output = rows(3 * CELLS, (32, 32, 16, 8, 0.8, 0.1, 0.5), (33, 32, 16, 8, 0.7, 0.1, 0.5))
    (found,) = load_detector(planted(tmp_path / "a.onnx", {"output0": output}))([WIDE])
    assert_boxes(found, [(48, 24, 80, 40)])
    assert (found.labels[0], found.scores[0]) == ("no", pytest.approx(0.4, abs=0.01))


def test_unranked_queries_are_read_only_where_ultralytics_wrote_them(tmp_path):
    output = {"output0": rows(30, (0.5, 0.5, 0.25, 0.5, 0, 0, 0.75))}
    path = planted(tmp_path / "a.onnx", output, names=None)
    (tmp_path / "a.yaml").write_text("names: [ant, bee, cow]")
    with pytest.raises(ZoomscoutError, match="no known layout"):
        load_detector(path)
    (tmp_path / "a.yaml").write_text("names: [ant, bee, cow]\nauthor: Ultralytics")
    assert_boxes(found := load_detector(tmp_path)([WIDE])[0], [(48, 16, 80, 48)])
    assert found.labels.tolist() == ["cow"]


def test_rt_detr_is_told_its_size_and_stretches_the_crop(tmp_path):
    outputs = {"labels": [1, 0], "boxes": [(8, 8, 16, 32), (0, 0, 4, 4)], "scores": [0.75, 0]}
    inputs = {"images": ["N", 3, 64, 64], "orig_target_sizes": ["N", 2]}
    path = planted(tmp_path / "a.onnx", outputs, inputs, names=None)
    with pytest.raises(ZoomscoutError, match="@names=FILE"):
        load_detector(path)
    (tmp_path / "names.txt").write_bytes(b"\xef\xbb\xbfant\r\nbig bee\r\n\r\n")
    model = f"{path}@names={tmp_path}/names.txt"
    (found,) = load_detector(model)([WIDE])
    assert_boxes(found, [(16, 8, 32, 32)])
    assert (found.labels[0], found.scores[0]) == ("big bee", 0.75)
    assert (class_names(model), stored_selection(model)) == (["ant", "big bee"], Selection())


def test_a_detr_with_a_mask_takes_its_last_column_for_the_background(tmp_path):
    outputs = {"logits": np.log([(1, 6, 1)]), "pred_boxes": [(0.5, 0.5, 0.25, 0.5)]}
    inputs = {"pixel_values": [1, 3, "H", "W"], "pixel_mask": [1, "H", "W"]}
    settings = {"size": {"shortest_edge": 96, "longest_edge": 160}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    detector = load_detector(planted(tmp_path / "a.onnx", outputs, inputs))
    assert_boxes(found := detector([WIDE])[0], [(48, 16, 80, 48)])
    assert found.scores[0] == pytest.approx(0.75)
    assert (detector.optics.side, detector.optics.long_side, detector.optics.flexible) == (
        96,
        160,
        True,
    )


class Exportable(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pixels):
        output = self.model(pixels)
        return output.logits, output.pred_boxes


@pytest.mark.parametrize("kind", ["Detr", "RTDetr"])
def test_a_hugging_face_export_agrees_with_its_library(kind, tmp_path):
    model, processor = tiny_model(kind, tmp_path)
    (tmp_path / "onnx").mkdir()
    torch.onnx.export(
        Exportable(model).eval(),
        (processor(images=PHOTO, return_tensors="pt").pixel_values,),
        path := tmp_path / "onnx/model.onnx",
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    (ours,) = load_detector(path, device="torch-cpu")([PHOTO])
    assert_among(ours.best(10), by_the_library(model, processor, PHOTO, 0))
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(ZoomscoutError, match="preprocessor_config"):
        load_detector(path)


@pytest.mark.parametrize(
    "output",
    [
        np.zeros(1000),  # a classifier
        np.zeros((CELLS, 7)),  # YOLOX, whose boxes are not decoded
        np.zeros((CELLS, 6)),  # YOLOv8's turned about, or YOLOX with one class
        np.zeros((9, CELLS)),  # other classes than it names
        rows(CELLS, (32, 32, 8, 8, 3.5, -2)).T,  # logits
        rows(CELLS, (0.5, 0.5, 0.1, 0.1, 0.9, 0)).T,  # shares of the input
        rows(10, (8, 8, 16, 16, 1, 0.9)),  # the class before the score
        rows(10, (32, 32, 8, 8, 0.9, 1)),  # centre and size
    ],
)
def test_an_unknown_layout_is_refused_with_its_shapes(output, tmp_path):
    with pytest.raises(ZoomscoutError, match="no known layout") as refusal:
        load_detector(planted(tmp_path / "a.onnx", {"out": output}))
    assert f"out {json.dumps([1, *output.shape], separators=',:')}" in str(refusal.value)


def test_other_inputs_damaged_files_and_nan_are_named(tmp_path):
    path, output = tmp_path / "a.onnx", {"out": rows(CELLS, (32, 32, 8, 8, np.nan, 0)).T}
    with pytest.raises(ZoomscoutError, match=r"a\.onnx: the detector returned NaN"):
        load_detector(planted(path, output))([WIDE])
    with pytest.raises(ZoomscoutError, match="run on the CPU"):
        load_detector(path, device="cuda")
    with pytest.raises(ZoomscoutError, match=r"images \[1,64,64,3\]"):
        load_detector(planted(path, output, {"images": [1, 64, 64, 3]}))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ZoomscoutError, match=r"^[^\n]*cannot load it[^\n]*$"):
        load_detector(path)


class BrightSquares(torch.nn.Module):
    """A YOLOv8 in layout: each cell that is lit boxes what is bright nearby, if it is solid."""

    def forward(self, images):
        bright, heads = (images[:, :1] > 0.5).float(), []
        x = torch.arange(images.shape[3]).float()
        edges = torch.cat([1000 - x * bright, 1000 - x[:, None] * bright], 1) * bright
        edges = torch.cat([edges, (x + 1) * bright, (x[:, None] + 1) * bright], 1)
        for stride in (8, 16):
            around = max_pool2d(max_pool2d(edges, stride), 9, 1, 4)
            low, high = 1000 - around[:, :2], around[:, 2:]
            lit = avg_pool2d(bright, stride)
            mass = avg_pool2d(lit, 9, 1, 4) * (9 * stride) ** 2
            solid = mass > 0.9 * (high - low).prod(1, keepdim=True)
            score = (lit > 0) * solid * (0.9 if stride == 8 else 0.0)
            heads.append(torch.cat([(low + high) / 2, high - low, score], 1).flatten(2))
        return torch.cat(heads, 2)


def test_a_fixed_input_works_in_every_mode_and_teaches_a_scout(tmp_path):
    def squares(seed):
        places = np.array(scattered(np.random.default_rng(seed), size, 6, side=40))
        places[:, 2:] -= 30
        return scene(size, places), places

    size, path, scout = (1000, 700), tmp_path / "model/a.onnx", tmp_path / "scout.safetensors"
    path.parent.mkdir()
    torch.onnx.export(BrightSquares(), (torch.zeros(1, 3, 320, 320),), path, dynamo=False)
    path.with_name("metadata.yaml").write_text("names: [shape]")
    detector = load_detector(path, device="torch-cpu")
    (tmp_path / "footage").mkdir()
    for number in range(12):
        Image.fromarray(squares(number)[0]).save(tmp_path / f"footage/{number}.png")
    zoomscout.teach(tmp_path / "footage", scout, detector, steps=30, device="torch-cpu")
    image, places = squares(100)
    looks = {}
    for zoom in ("tiles", "hints", "auto", "scout"):
        finder = Finder(
            detector, zoom=zoom, scout=scout if zoom == "scout" else None, device="torch-cpu"
        )
        assert_boxes(found := finder(image), places, tolerance=2.5)
        looks[zoom] = found.coverage.looks
    assert max(looks["hints"], looks["scout"]) < looks["tiles"]
    assert_boxes(
        Finder(detector, zoom="none")(scene((300, 200), [(40, 50, 60, 70)])), [(40, 50, 60, 70)], 1
    )
