"""Where torch runs, and in what precision."""

import torch

from zoomscout.errors import ZoomscoutError, first_line


def torch_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "torch-cpu", or one of torch's."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name.removeprefix("torch-")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ZoomscoutError(f"cannot use device {name!r}: {first_line(error)}") from error


def precision_of(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it. It needs no loss scaling, as fp16 would."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, precision_of(device) == torch.bfloat16)
