"""The output folder while a run is unfinished: who owns it, and its checkpoint."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from filelock import FileLock, Timeout

from zoomscout.detectors.model_folder import CARD, UNFINISHED
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.weights import Tensors, load_tensors, save_tensors
from zoomscout.sources.files import require_empty
from zoomscout.training.loop import Progress

CHECKPOINT, LOCK, MARK = "checkpoint.safetensors", "lock", "made-by-zoomscout"


@dataclass(frozen=True)
class Checkpoint:
    """`job` is a digest of what must stay the same. `images` is how many are trained on."""

    job: str
    images: int
    progress: Progress


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """The folder for work in progress. It goes once the model is finished."""
    scratch = out / UNFINISHED
    if (out / CARD).exists():
        if (scratch / MARK).exists():  # a kill came between finishing and clearing up
            shutil.rmtree(scratch, ignore_errors=True)
        raise ZoomscoutError(f"{out} already holds a model: choose another folder")
    if not (scratch / MARK).exists():
        require_empty(out)
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / MARK).touch()
    try:
        lock = FileLock(scratch / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise ZoomscoutError(f"{out}: another run is training into this folder") from error
    with lock:
        yield scratch
    shutil.rmtree(scratch)


def save_checkpoint(
    scratch: Path,
    state: Checkpoint,
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer | None,
) -> None:
    tensors = {f"network/{name}": each for name, each in network.state_dict().items()}
    for index, slots in optimiser.state_dict()["state"].items() if optimiser else ():
        tensors |= {
            f"optimiser/{index}/{slot}": each
            for slot, each in slots.items()
            if torch.is_tensor(each)
        }
    save_tensors(tensors, scratch / CHECKPOINT, msgspec.json.encode(state).decode())


def load_checkpoint(scratch: Path, job: str) -> tuple[Checkpoint, Tensors, dict[int, Tensors]]:
    """The state, the network's weights and the optimiser's; all empty for a new run."""
    if not (scratch / CHECKPOINT).exists():
        return Checkpoint(job, 0, Progress()), {}, {}
    tensors, note = load_tensors(scratch / CHECKPOINT)
    state = msgspec.json.decode(note, type=Checkpoint)
    if state.job != job:
        raise ZoomscoutError(
            f"{scratch.parent} holds an unfinished run on other labels or settings: repeat its "
            "command to resume it, or choose another folder"
        )
    weights: Tensors = {}
    slots: dict[int, Tensors] = defaultdict(dict)
    for name, tensor in tensors.items():
        owner, *path = name.split("/")
        (weights if owner == "network" else slots[int(path[0])])[path[-1]] = tensor
    return state, weights, dict(slots)
