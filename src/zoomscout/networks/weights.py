"""Safetensors files that are written whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from zoomscout.errors import ZoomscoutError
from zoomscout.safe_files import drafted

Tensors = dict[str, Tensor]


def save_tensors(tensors: Mapping[str, Tensor], path: Path, note: str = "") -> None:
    packed = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    # safetensors' own save_file would leave it readable by its owner alone.
    with drafted(path) as draft:
        draft.write_bytes(safetensors.torch.save(packed, {"note": note}))


def load_tensors(path: Path) -> tuple[Tensors, str]:
    """The tensors and the note that was saved with them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            return tensors, (file.metadata() or {}).get("note", "")
    except (safetensors.SafetensorError, OSError) as error:
        raise ZoomscoutError(f"{path}: missing, cut short or damaged") from error
