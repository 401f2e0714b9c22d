"""Safetensors files that are written whole or not at all."""

import os
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from zoomscout.errors import ZoomscoutError, first_line

Tensors = dict[str, Tensor]


def save_tensors(tensors: Mapping[str, Tensor], path: Path, note: str = "") -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        packed = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
        safetensors.torch.save_file(packed, draft, {"note": note})
        draft.replace(path)
    except safetensors.SafetensorError as error:
        raise ZoomscoutError(f"{path}: {first_line(error)}") from error
    finally:
        draft.unlink(missing_ok=True)


def load_tensors(path: Path) -> tuple[Tensors, str]:
    """The tensors and the note that was saved with them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            return tensors, (file.metadata() or {}).get("note", "")
    except (safetensors.SafetensorError, OSError) as error:
        raise ZoomscoutError(f"{path}: missing, cut short or damaged") from error
