"""A Hugging Face detector as one torch module, from 8-bit pixels to probabilities and boxes."""

import warnings
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import torch
import transformers

from zoomscout.detectors.card import FOCAL_FLOOR, SOFTMAX_FLOOR, ModelCard
from zoomscout.detectors.conversion import measured
from zoomscout.detectors.framing import Framing
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.search.windows import Optics

OWL_FLOOR = 0.0005  # its scores are low: what it finds begins at 0.1


class Network(torch.nn.Module):
    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, model: Any, processor: Any, names: Sequence[str]):
        super().__init__()
        self.model, self.names = model.eval(), names
        mean, deviation = torch.zeros(3), torch.ones(3)
        if processor.do_normalize:
            mean, deviation = torch.tensor(processor.image_mean), torch.tensor(processor.image_std)
        rescale = processor.rescale_factor if processor.do_rescale else 1.0
        self.register_buffer("gain", (rescale / deviation).view(1, 3, 1, 1))
        self.register_buffer("offset", (-mean / deviation).view(1, 3, 1, 1))
        self.card = self._describe(
            {key: side for key, side in dict(processor.size).items() if side}
        )

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`crops` is (batch, height, width, 3), uint8."""
        logits, shapes = self._logits(crops)
        softmax = logits.shape[-1] > len(self.names)  # the last is the background
        return logits.softmax(-1)[..., :-1] if softmax else logits.sigmoid(), shapes

    def _logits(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, shapes = self._run(crops.permute(0, 3, 1, 2).float() * self.gain + self.offset)
        return logits.float(), shapes.float()

    def _run(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(pixel_values=pixels)
        return output.logits, output.pred_boxes

    def _describe(self, size: dict[str, int]) -> ModelCard:
        fixed = (size["width"], size["height"]) if "height" in size else None
        side, long_side = min(size.values()), max(size.values())
        (logits, _), effort = measured(self._logits, fixed or (side, side))
        _, queries, outputs = logits.shape
        kind = self.model.config.model_type
        floor = SOFTMAX_FLOOR if outputs > len(self.names) else FOCAL_FLOOR
        floor = OWL_FLOOR if kind.startswith("owl") else floor
        optics = Optics(side, long_side, not fixed, queries, floor, effort=effort)
        return ModelCard(self.names, optics, Framing(fixed, (0, 0, 0) if kind == "owlv2" else None))


class OwlNetwork(Network):
    """OWL-ViT and OWLv2, which score each box against each prompt."""

    def __init__(self, model: Any, processor: Any, prompts: Sequence[str]):
        text = processor.tokenizer(
            list(prompts), padding="max_length", truncation=True, return_tensors="pt"
        )
        with torch.no_grad():
            encoded = model.base_model.get_text_features(**text, return_dict=True).pooler_output
        self._queries = encoded[None]
        super().__init__(model, processor.image_processor, prompts)

    def _run(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        grid = self.model.image_embedder(pixels)[0]
        cells = grid.flatten(1, 2)
        logits = self.model.class_predictor(cells, self._queries.to(cells.device))[0]
        return logits, self.model.box_predictor(cells, grid)


class GroundingNetwork(Network):
    """Grounding DINO, which scores each box against each word of "one prompt. another."."""

    def __init__(self, model: Any, processor: Any, prompts: Sequence[str]):
        self._text = dict(processor(text=[list(prompts)], return_tensors="pt"))
        lengths = [len(processor.tokenizer.tokenize(f"{each.lower()}.")) for each in prompts]
        # A start token comes first, and a full stop ends each prompt.
        self._words = [slice(a, b - 1) for a, b in pairwise(accumulate(lengths, initial=1))]
        super().__init__(model, processor.image_processor, prompts)

    def _run(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        text = {
            key: each.to(pixels.device).repeat(len(pixels), 1) for key, each in self._text.items()
        }
        output = self.model(pixel_values=pixels, **text)
        logits = [output.logits[..., words].amax(-1) for words in self._words]
        return torch.stack(logits, -1), output.pred_boxes


def load_hugging_face(folder: Path, prompts: Sequence[str]) -> Network:
    """`prompts` are the classes of an open-vocabulary model, and empty for any other."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _load(folder, prompts).eval()
    except Exception as error:  # each architecture fails in its own way
        raise ZoomscoutError(
            f"{folder}: not a usable object-detection model ({first_line(error)})"
        ) from error


def _load(folder: Path, prompts: Sequence[str]) -> Network:
    local = {"local_files_only": True, "trust_remote_code": False}
    loader = transformers.AutoModelForObjectDetection
    if prompts:
        loader = transformers.AutoModelForZeroShotObjectDetection
    model, loading = loader.from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **local
    )
    if missing := sorted(loading["missing_keys"]):  # they would be random
        raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
    if prompts:
        kind = OwlNetwork if model.config.model_type.startswith("owl") else GroundingNetwork
        return kind(model, transformers.AutoProcessor.from_pretrained(folder, **local), prompts)
    names = [name for _, name in sorted(model.config.id2label.items())]
    return Network(model, transformers.AutoImageProcessor.from_pretrained(folder, **local), names)
