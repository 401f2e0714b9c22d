"""An Ultralytics checkpoint as one torch module, from 8-bit pixels to probabilities and boxes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image

from zoomscout.detectors.card import FOCAL_FLOOR, YOLO_CAPACITY, YOLO_FLOOR, YOLO_NMS, ModelCard
from zoomscout.detectors.conversion import measured
from zoomscout.detectors.framing import GREY, Framing
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.search.windows import Optics

QUIET = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_VERBOSE": "0"}
WITH_BOXES = "detect", "segment", "pose"


class UltralyticsNetwork(torch.nn.Module):
    """The head's choice of its best boxes is left out, as the weak ones are the hints."""

    def __init__(self, model: Any):
        super().__init__()
        head, side = model.model[-1], int(np.max(model.args["imgsz"]))
        stride = max(32, int(model.stride.max()))
        side += -side % stride
        self.transformer = type(head).__name__ == "RTDETRDecoder"
        if self.transformer:
            head.postprocess = lambda shapes, scores: torch.cat([shapes, scores], -1)
        else:
            model.end2end = False  # as its predictor does, if the checkpoint has both heads
            head.postprocess = lambda rows: rows.transpose(1, 2)
            head.dynamic = head.xyxy = True
        self.model, self.classes = model.fuse(verbose=False), len(model.names)
        _, effort = measured(self, (side, side))
        floor = FOCAL_FLOOR if self.transformer else YOLO_FLOOR
        self.card = ModelCard(
            [str(model.names[index]) for index in range(self.classes)],
            Optics(side, side, not self.transformer, YOLO_CAPACITY, floor, effort=effort),
            Framing((side, side)) if self.transformer else Framing(None, GREY, True, stride),
            None if self.transformer or model.end2end else YOLO_NMS,
        )

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`crops` is (batch, height, width, 3), uint8."""
        output = self.model(crops.permute(0, 3, 1, 2).float() / 255)
        while isinstance(output, tuple):  # masks and raw maps follow
            output = output[0]
        if self.transformer:
            return output[..., 4:].float(), output[..., :4].float()
        x1, y1, x2, y2 = output[:, :4].float().unbind(1)
        _, height, width, _ = crops.shape
        shapes = (
            (x1 + x2) / 2 / width,
            (y1 + y2) / 2 / height,
            (x2 - x1) / width,
            (y2 - y1) / height,
        )
        return output[:, 4 : 4 + self.classes].transpose(1, 2).float(), torch.stack(shapes, -1)


@contextmanager
def confined_ultralytics() -> Iterator[None]:
    """Ultralytics offline, installing nothing, and with its changes to this process undone."""
    if not find_spec("ultralytics"):
        raise ZoomscoutError(
            "a .pt file needs Ultralytics (AGPL): pip install 'zoomscout[ultralytics]', "
            "then pip install --no-deps ultralytics"
        )
    threads = cv2.getNumThreads()
    # Its own Image.open tries to install a plug-in for each file that is not an image.
    with patch.dict(os.environ, QUIET), patch.object(Image, "open", Image.open), np.printoptions():
        checks = import_module("ultralytics.utils.checks")
        cv2.setNumThreads(threads)
        with patch.object(checks, "AUTOINSTALL", False):  # in case it was imported before
            yield


def load_ultralytics(path: Path) -> UltralyticsNetwork:
    with confined_ultralytics(), tempfile.TemporaryDirectory() as scratch:
        # It rewrites some file names, such as yolov5s.pt, and then downloads those.
        plain = shutil.copy(path, Path(scratch, "checkpoint.pt"))
        try:
            model, _ = import_module("ultralytics.nn.tasks").load_checkpoint(plain, "cpu")
            if model.task not in WITH_BOXES:
                raise ValueError(f"its task is {model.task}, which gives no upright boxes")
            return UltralyticsNetwork(model).eval()
        except Exception as error:  # a pickle can fail in any way
            cause = first_line(error).rpartition(f"{plain} ")[2]
            raise ZoomscoutError(f"{path}: not a usable Ultralytics detector ({cause})") from error
