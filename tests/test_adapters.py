"""torchvision's and the open-vocabulary detectors, against their own libraries."""

import json
import string
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from skimage.data import astronaut
from torchvision import models
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator

from tests.helpers import scene
from zoomscout import Detections, Finder, ZoomscoutError, load_detector
from zoomscout.detectors import cache
from zoomscout.detectors.export import export
from zoomscout.detectors.load import class_names, stored_selection
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime

PHOTO = np.ascontiguousarray(astronaut()[:256, :384])
NAMES = ["ant", "bee", "cow"]


def assert_among(some, others, pixels=0.1, score=1e-3):
    """Each of `some` is one of `others`, once both are cut to the photo."""
    assert len(some) >= 5
    limits = np.tile(PHOTO.shape[1::-1], 2)
    for box, value, label in zip(some.boxes.clip(0, limits), some.scores, some.labels, strict=True):
        same = np.abs(others.boxes.clip(0, limits) - box).max(axis=1) < pixels
        assert (same & (others.labels == label) & (np.abs(others.scores - value) < score)).any()


def lively(model, pixels):
    """Random weights give the same answer everywhere, until each layer is scaled to an image."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model.train()(pixels)
    return model.eval()


def as_tensor(image):
    return torch.tensor(image).permute(2, 0, 1) / 255


@pytest.fixture
def fp32(monkeypatch):
    """bf16 would reorder the near ties of random weights."""
    monkeypatch.setattr(OpenVinoRuntime.__init__, "__defaults__", ("f32",))


def tiny_torchvision(kind):
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 16, 16), torch.nn.ReLU())
    backbone.out_channels = 32
    ratios = (1.0,) if kind == "FCOS" else (0.5, 1.0)
    anchors = {"rpn_" * ("RCNN" in kind) + "anchor_generator": AnchorGenerator([(32,)], [ratios])}
    if "RCNN" in kind:
        anchors["rpn_post_nms_top_n_test"] = 40
    model = getattr(detection, kind)(backbone, 3, min_size=256, max_size=384, **anchors)
    for name, weights in model.named_parameters():
        if "cls_logits" in name:
            torch.nn.init.normal_(weights, std=0.1)
    return model.eval()


def by_torchvision(model, names, image=PHOTO):
    with torch.no_grad():
        (found,) = model([as_tensor(image)])
    return Detections(found["boxes"], found["scores"], np.array(names)[found["labels"]])


@pytest.mark.parametrize("kind", ["FasterRCNN", "RetinaNet", "FCOS"])
def test_a_torchvision_object_agrees_with_itself_and_is_left_alone(kind, fp32, caplog):
    model = tiny_torchvision(kind)
    model.names = NAMES
    theirs = by_torchvision(model, NAMES)
    for device in ("torch-cpu", "cpu"):
        detector = load_detector(model, device=device)
        assert_among(theirs.best(20), detector([PHOTO])[0])
    assert "runs in torch" not in caplog.text
    assert np.array_equal(by_torchvision(model, NAMES).boxes, theirs.boxes)
    assert (detector.optics.side, detector.optics.flexible) == (256, True)
    assert kind in detector.name
    next(model.parameters()).data += 1
    assert load_detector(model, device="torch-cpu").digest != detector.digest


def test_torchvision_gives_hints_below_its_own_cut_off():
    model = tiny_torchvision("MaskRCNN")
    model.roi_heads.score_thresh = 0.99
    assert not len(by_torchvision(model, NAMES))
    (found,) = load_detector(model, device="torch-cpu")([PHOTO])
    assert set(found.labels) == {"1", "2"}


def test_torchvision_by_name_with_a_file_of_weights(tmp_path):
    name, names = "ssdlite320_mobilenet_v3_large", ["__background__", "ant", "bee"]
    image = np.ascontiguousarray(astronaut()[:320, :320])
    torch.manual_seed(0)
    model = models.get_model(name, weights_backbone=None, num_classes=3).eval()
    lively(model.backbone, torch.stack([as_tensor(image), as_tensor(astronaut()[-320:, -320:])]))
    save_file(model.state_dict(), tmp_path / "a.safetensors", {"names": json.dumps(names)})
    detector = load_detector(
        f"torchvision:{name}@weights={tmp_path}/a.safetensors", None, "torch-cpu"
    )
    assert (detector.names, detector.optics.flexible) == (("ant", "bee"), False)
    assert_among(by_torchvision(model, names, image).best(20), detector([image])[0])

    save_file(model.state_dict(), tmp_path / "b.safetensors")
    with pytest.raises(ZoomscoutError, match=r"91 classes.*names=FILE"):
        load_detector(f"torchvision:{name}@weights={tmp_path}/b.safetensors")


def test_torchvision_fetches_its_own_weights(tmp_path, monkeypatch):
    """From its cache here, so that nothing is downloaded."""
    name = "ssdlite320_mobilenet_v3_large"
    file = tmp_path / "hub/checkpoints" / Path(models.get_model_weights(name).DEFAULT.url).name
    file.parent.mkdir(parents=True)
    torch.save(models.get_model(name, weights_backbone=None).state_dict(), file)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    names = load_detector(f"torchvision:{name}", device="torch-cpu").names
    assert (len(names), names[0]) == (80, "person")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("torchvision:resnet18", "no detector 'resnet18'.*fcos_resnet50_fpn"),
        ("torchvision:ssd300_vgg16@weights=mine.pth", "pickled weights are never loaded"),
        ("torchvision:ssd300_vgg16@weights=none.safetensors", "missing"),
        ("torchvision:ssd300_vgg16@size=3", "no setting 'size'"),
        ("yolo11n.pt", "no such model file"),
        ("none.onnx", "no such model file"),
        (__file__, "ends in .pt"),
    ],
)
def test_a_badly_named_model_is_refused(model, message):
    with pytest.raises(ZoomscoutError, match=message):
        load_detector(model)


TOWER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TOWER |= {"intermediate_size": 32}


def tiny_owl(kind):
    letters = [letter + end for end in ("", "</w>") for letter in string.ascii_lowercase]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocabulary, [], pad_token="!", model_max_length=16)
    config = getattr(transformers, f"{kind}Config")(
        text_config=TOWER | {"vocab_size": len(tokens)},
        vision_config=TOWER | {"image_size": 384, "patch_size": 64},
        projection_dim=32,
    )
    images = getattr(transformers, f"{kind}ImageProcessor")(size={"height": 384, "width": 384})
    return config, getattr(transformers, f"{kind}Processor")(images, tokenizer)


def tiny_grounding(kind):
    # The model knows its separators by their numbers in BERT's vocabulary.
    known = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: "."}
    known |= dict(enumerate(["big", *NAMES], 200))
    vocabulary = {known.get(number, f"[{number}]"): number for number in range(1030)}
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(
            embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]
        ),
        text_config=TOWER | {"model_type": "bert", "vocab_size": 1030},
        **{"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 20},
        **{"encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
    )
    images = transformers.GroundingDinoImageProcessor(
        size={"shortest_edge": 256, "longest_edge": 384}
    )
    return config, transformers.GroundingDinoProcessor(
        images, transformers.BertTokenizer(vocabulary)
    )


def tiny_prompted(kind, folder):
    torch.manual_seed(0)
    config, processor = (tiny_grounding if kind == "GroundingDino" else tiny_owl)(kind)
    model = transformers.AutoModelForZeroShotObjectDetection.from_config(config).eval()
    for name, weights in model.named_parameters():
        if "_head" in name:
            torch.nn.init.normal_(weights, std=0.1)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("kind", ["OwlViT", "Owlv2", "GroundingDino"])
def test_an_open_vocabulary_model_agrees_with_its_own_post_processing(kind, tmp_path):
    model, processor = tiny_prompted(kind, tmp_path)
    prompts = ["bee", "big ant"]
    inputs = processor(images=PHOTO, text=[prompts], return_tensors="pt")
    with torch.no_grad():
        outputs = model(**inputs)
    size = (384, 384) if kind == "Owlv2" else PHOTO.shape[:2]  # it pads to a square
    (found,) = processor.post_process_grounded_object_detection(
        outputs, threshold=0, target_sizes=[size]
    )
    if kind == "GroundingDino":
        words = processor.tokenizer.convert_ids_to_tokens(inputs.input_ids[0])
        meaning = {"bee": "bee", "big": "big ant", "ant": "big ant"}
        labels = [meaning.get(words[best], "") for best in outputs.logits[0].argmax(-1)]
    else:
        labels = np.array(prompts)[found["labels"]]
    theirs = Detections(found["boxes"], found["scores"], labels)
    (ours,) = load_detector(tmp_path, prompts, "torch-cpu")([PHOTO])
    assert_among(theirs[theirs.labels != ""].best(10), ours, pixels=1, score=0.01)


def test_prompts_are_the_classes_and_each_set_has_its_own_export(
    tmp_path, fp32, caplog, monkeypatch
):
    # In this process, which has already imported transformers.
    monkeypatch.setattr(cache, "_export", lambda model, prompts, out: export(model, out, prompts))
    tiny_prompted("OwlViT", tmp_path)
    with pytest.raises(ZoomscoutError, match="--classes"):
        load_detector(tmp_path)
    assert class_names(str(tmp_path), NAMES) == NAMES
    assert stored_selection(str(tmp_path)).min_score == 0.1
    finders = [Finder(tmp_path, classes=name, device="cpu", zoom="tiles") for name in NAMES[:2]]
    for finder, name in zip(finders, NAMES, strict=False):
        (exact,) = load_detector(tmp_path, [name], "torch-cpu")([PHOTO])
        assert_among(exact, finder.detector([PHOTO])[0])
        assert (finder.min_score, set(finder(scene((600, 400), [])).labels)) == (0.1, {name})
    assert "runs in torch" not in caplog.text
    assert finders[0].detector.digest == finders[1].detector.digest
