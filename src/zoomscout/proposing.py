"""The public API for proposals, as `finder` is for detections."""

import time
from collections.abc import Iterable, Iterator
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from zoomscout import boxes
from zoomscout.detections import Detections
from zoomscout.detectors.load import load_model
from zoomscout.detectors.model_folder import CARD, changed, parse_changes, split_changes
from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.networks.design import Inference
from zoomscout.proposals.base import Proposer
from zoomscout.proposals.flat import USUAL_COUNTS, flat_proposer
from zoomscout.results import Coverage, Result
from zoomscout.sources.ahead import read_ahead
from zoomscout.sources.files import OnError, raise_or_pass
from zoomscout.sources.photo import ImageInput, open_photo
from zoomscout.sources.pieces import Piece, Reader

LABEL = "object"
MOST_PROPOSALS = 100_000


class RegionFinder:
    """A loaded proposer.

    proposer: "kdrp", "selective", "random", a trained model's folder, or a callable.
    count: the most boxes; by default the proposer's usual number.
    """

    def __init__(
        self,
        proposer: str | PathLike[str] | Proposer,
        *,
        count: int | None = None,
        device: str = "auto",
    ):
        check_count(count)
        self.count = count
        self.proposer = proposer if callable(proposer) else _load(fspath(proposer), device)

    def __call__(self, image: ImageInput) -> Result:
        """A prefix of the boxes is a smaller run. The coverage's regions are the anchors."""
        photo = open_photo(image)
        start = time.perf_counter() - photo.decode_seconds
        proposals = self.proposer(photo.pixels, self.count)
        found = Detections(proposals.boxes, proposals.scores, np.full(len(proposals.boxes), LABEL))
        anchors = np.concatenate([boxes.as_boxes([]), *proposals.levels])
        levels = tuple(map(len, proposals.levels))
        coverage = Coverage(
            len(anchors), anchors, 1.0, levels=levels, keypoints=proposals.keypoints
        )
        ms = (time.perf_counter() - start) * 1000
        return Result(found, photo.path, photo.size, coverage, ms, photo.camera)

    def stream(self, images: Iterable[ImageInput], on_error: OnError = None) -> Iterator[Result]:
        named = (fspath(image) if isinstance(image, PathLike) else image for image in images)
        for _, photo in read_ahead(map(Piece, named), Reader()):
            if isinstance(photo, ImageError):
                raise_or_pass(on_error, photo)
            else:
                yield self(photo)


def propose(
    image: ImageInput,
    proposer: str | PathLike[str] | Proposer,
    count: int | None = None,
    device: str = "auto",
) -> Result:
    """Proposals for one image. For several, make one RegionFinder and keep it."""
    photo = open_photo(image)
    return RegionFinder(proposer, count=count, device=device)(photo)


def check_count(count: int | None) -> None:
    if count is not None and not 1 <= count <= MOST_PROPOSALS:
        raise ZoomscoutError(f"the count must be from 1 to {MOST_PROPOSALS}, not {count}")


def _load(name: str, device: str) -> Proposer:
    kind, changes = split_changes(name)
    if kind in USUAL_COUNTS and not (Path(kind) / CARD).exists():
        (inference,) = changed([Inference(USUAL_COUNTS[kind])], parse_changes(changes))
        proposer = flat_proposer(kind, inference)
        return lambda pixels, count: proposer(pixels, count or inference.count)
    if model := load_model(name, device):
        return model.propose
    raise ZoomscoutError(
        f"a proposer is kdrp, selective, random or a trained model's folder, not {name!r}; "
        "aznet and rpn must be trained first"
    )
