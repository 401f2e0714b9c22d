"""Find a Hugging Face model's files, and tell when they change."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from zoomscout.errors import ZoomscoutError, first_line

MODEL_FILES = ("*.json", "*.safetensors", "merges.txt", "vocab.txt")


def locate(model: str, needs: Sequence[str] = ("*processor*",), download: bool = True) -> Path:
    """The folder that holds `model`. The network is used only for a name not yet downloaded.

    A download is complete once it has settings, weights, and a file for each pattern in `needs`.
    """
    folder = Path(model).expanduser()
    if not folder.exists():
        folder = _from_hub(model, needs, download)
    if not (folder / "config.json").is_file():
        raise ZoomscoutError(f"{model}: not a Hugging Face model folder, as it has no config.json")
    if not any(folder.glob("*.safetensors")):
        raise ZoomscoutError(f"{model}: no safetensors weights; pickled weights are never loaded")
    return folder


def model_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in MODEL_FILES for path in folder.glob(pattern))


def fingerprint(files: Iterable[Path]) -> str:
    """A digest of the contents, as a retrained model can keep its size and date."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _from_hub(name: str, needs: Sequence[str], download: bool) -> Path:
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # or each request describes this machine's software

    def snapshot(local: bool) -> Path:
        return Path(
            snapshot_download(name, allow_patterns=list(MODEL_FILES), local_files_only=local)
        )

    try:
        cached = snapshot(local=True)
        if all(any(cached.glob(part)) for part in ("config.json", "*.safetensors", *needs)):
            return cached
    except (OSError, ValueError):
        pass
    if not download:
        raise ZoomscoutError(f"{name} is not on this machine; zoomscout teach would download it")
    try:
        return snapshot(local=False)
    except Exception as error:  # the client raises its transport's own errors too
        raise ZoomscoutError(
            f"model {name!r} is not a folder here and could not be downloaded from huggingface.co; "
            f"check the name and the network ({first_line(error.__cause__ or error)})"
        ) from error
