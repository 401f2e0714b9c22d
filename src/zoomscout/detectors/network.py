"""A Hugging Face detector as one torch module, from 8-bit pixels to probabilities and boxes."""

import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from zoomscout.detectors.card import ModelCard
from zoomscout.errors import ZoomscoutError, first_line


class Network(torch.nn.Module):
    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, model: Any, processor: Any):
        super().__init__()
        self.model = model.eval()
        mean, deviation = torch.zeros(3), torch.ones(3)
        if processor.do_normalize:
            mean, deviation = torch.tensor(processor.image_mean), torch.tensor(processor.image_std)
        rescale = processor.rescale_factor if processor.do_rescale else 1.0
        self.register_buffer("gain", (rescale / deviation).view(1, 3, 1, 1))
        self.register_buffer("offset", (-mean / deviation).view(1, 3, 1, 1))
        self.card = _describe(model, processor)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`crops` is (batch, height, width, 3), uint8."""
        pixels = crops.permute(0, 3, 1, 2).float() * self.gain + self.offset
        output = self.model(pixel_values=pixels)
        logits = output.logits.float()
        scores = logits.softmax(-1)[..., :-1] if self.card.softmax else logits.sigmoid()
        return scores, output.pred_boxes.float()


def load_network(folder: Path) -> Network:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    local = {"local_files_only": True, "trust_remote_code": False}
    try:
        with warnings.catch_warnings(action="ignore"):
            model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **local
            )
            processor = transformers.AutoImageProcessor.from_pretrained(folder, **local)
            if missing := sorted(loading["missing_keys"]):  # they would be random
                raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
            return Network(model, processor).eval()
    except Exception as error:  # each architecture fails in its own way
        raise ZoomscoutError(
            f"{folder}: not a usable object-detection model ({first_line(error)})"
        ) from error


def _describe(model: Any, processor: Any) -> ModelCard:
    size = {key: value for key, value in dict(processor.size).items() if value}
    fixed = (size["width"], size["height"]) if "height" in size else None
    side, long_side = min(size.values()), max(size.values())
    width, height = fixed or (side, side)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        _, queries, outputs = model(pixel_values=torch.zeros(1, 3, height, width)).logits.shape
    effort = counter.get_total_flops() / (1000 * width * height)
    names = [name for _, name in sorted(model.config.id2label.items())]
    return ModelCard(names, outputs > len(names), queries, side, long_side, fixed, effort)
