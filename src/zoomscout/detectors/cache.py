"""Exports kept on disk: made once, whole or not at all, and named by the model's contents."""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec
import platformdirs
from filelock import FileLock

from zoomscout.detectors.card import ModelCard
from zoomscout.errors import ZoomscoutError

GRAPH = "model.xml"
CARD = "card.json"
SIZES = "sizes.json"
LAYOUT = 3  # raise when an export's contents change

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("ZOOMSCOUT_CACHE") or platformdirs.user_cache_dir("zoomscout"))


def kept(key: str, make: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `make` fills if no run has yet."""
    entry = cache_folder() / f"{key}-{LAYOUT}-openvino{version('openvino')}"
    if not _is_whole(entry):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            if not _is_whole(entry):
                _fill(entry, make)
    return entry


def exported(
    model: Path, digest: str, prompts: Sequence[str] = ()
) -> tuple[ModelCard, Path | None]:
    """The model's card and its OpenVINO graph, or None for a model that does not convert."""
    key = digest + hashlib.sha256(json.dumps(prompts).encode()).hexdigest()[:16] * bool(prompts)
    entry = kept(key, partial(_export, model, prompts))
    fields = json.loads((entry / CARD).read_text())
    if problem := fields.pop("problem"):
        log.warning("This model runs in torch, as OpenVINO could not convert it: %s", problem)
    return msgspec.convert(fields, ModelCard), None if problem else entry / GRAPH


def _fill(entry: Path, make: Callable[[Path], None]) -> None:
    log.info("Preparing the model for this processor. This happens once.")
    for stale in entry.parent.glob(f"{entry.name}*/"):
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=entry.name, dir=entry.parent) as scratch:
        draft = Path(scratch, "export")
        draft.mkdir()
        make(draft)
        (draft / SIZES).write_text(json.dumps(_sizes(draft)))
        draft.rename(entry)


def _export(model: Path, prompts: Sequence[str], draft: Path) -> None:
    # -P keeps files in the user's working folder from standing in for modules.
    command = [sys.executable, "-P", "-m", "zoomscout.detectors.export", str(model), str(draft)]
    done = subprocess.run([*command, *prompts], capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise ZoomscoutError(last_line if done.returncode == 1 else "the export was killed")


def _sizes(entry: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in entry.iterdir() if path.name != SIZES}


def _is_whole(entry: Path) -> bool:
    """False after a power cut or a cache cleaner has left part of it."""
    try:
        return bool(json.loads((entry / SIZES).read_text()).items() <= _sizes(entry).items())
    except (OSError, ValueError):
        return False
