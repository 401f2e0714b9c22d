"""What a Hugging Face model's settings say, read without importing transformers."""

import json
from pathlib import Path
from typing import Any

from zoomscout.detectors.class_lists import in_order
from zoomscout.errors import ZoomscoutError

# The open-vocabulary kinds, each with the score from which its own library reports a box.
PROMPTED = {"owlvit": 0.1, "owlv2": 0.1, "grounding-dino": 0.25, "mm-grounding-dino": 0.25}


def prompted_score(folder: Path) -> float | None:
    """None for a model with classes of its own."""
    return PROMPTED.get(_settings(folder).get("model_type", ""))


def own_classes(folder: Path) -> list[str]:
    if not (stored := _settings(folder).get("id2label")):
        raise ZoomscoutError(f"{folder / 'config.json'}: does not name the model's classes")
    return in_order(stored, folder)


def _settings(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise ZoomscoutError(f"{folder / 'config.json'}: cut short or damaged") from error
