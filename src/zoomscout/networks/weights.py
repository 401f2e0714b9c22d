"""Safetensors files that are written whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.safe_files import drafted

Tensors = dict[str, Tensor]


def save_tensors(tensors: Mapping[str, Tensor], path: Path, note: str = "") -> None:
    packed = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    with drafted(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # safetensors leaves a file readable by its owner alone
        try:
            safetensors.torch.save_file(packed, draft, {"note": note})
        except safetensors.SafetensorError as error:
            raise ZoomscoutError(f"{path}: {first_line(error)}") from error
        if draft.stat().st_mode != mode:
            draft.chmod(mode)


def load_tensors(path: Path) -> tuple[Tensors, str]:
    """The tensors and the note that was saved with them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            return tensors, (file.metadata() or {}).get("note", "")
    except (safetensors.SafetensorError, OSError) as error:
        raise ZoomscoutError(f"{path}: missing, cut short or damaged") from error
