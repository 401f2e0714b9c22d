"""A taught scout, and the one safetensors file that holds it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors.numpy

from zoomscout.auto.appearance import Appearance
from zoomscout.auto.evidence import Evidence, Trial
from zoomscout.detectors.base import Detector
from zoomscout.detectors.eight_bit import Ranges, faster
from zoomscout.detectors.spotter import Spotter
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.design import Blueprint
from zoomscout.safe_files import drafted

FORMAT, KEY = 1, "zoomscout-scout"
Measures = Annotated[Appearance, msgspec.Meta(min_length=3, max_length=3)]


@dataclass(frozen=True)
class ScoutCard:
    """docs/teaching.md explains each field."""

    format: int
    detector: str
    detector_digest: str | None
    classes: tuple[str, ...]
    min_score: float
    scale: Annotated[float, msgspec.Meta(gt=0, le=4)]
    threshold: float
    packed: bool
    offset: tuple[float, float]
    dullest: Measures
    liveliest: Measures
    objects: float
    log_size: float
    found_again: float
    trials: tuple[Trial, ...]
    blueprint: Blueprint
    own_ranges: Ranges = field(default_factory=dict)
    detector_ranges: Ranges = field(default_factory=dict)

    def classes_for(self, wanted: Sequence[str]) -> list[str]:
        """Those wanted, or else its own."""
        taught = {name.casefold() for name in self.classes}
        if taught and (others := [name for name in wanted if name.casefold() not in taught]):
            raise ZoomscoutError(
                f"the scout was taught to find {', '.join(self.classes)}, not {others[0]}: "
                "teach another"
            )
        return list(wanted or self.classes)

    def check(self, detector: Detector) -> None:
        digests = self.detector_digest, detector.digest
        if digests[0] != digests[1] or (not digests[0] and self.detector != detector.name):
            which = self.detector if self.detector != detector.name else "other weights"
            raise ZoomscoutError(
                f"the scout was taught by {which}, and the model here is {detector.name}: "
                "name that one with --model, or teach another scout"
            )


@dataclass(frozen=True)
class Scout:
    """`detector` is the one for the looks that it leads to: its teacher, perhaps in 8 bits."""

    card: ScoutCard
    spotter: Spotter
    detector: Detector

    def save(self, path: str | os.PathLike[str]) -> None:
        note = {KEY: msgspec.json.encode(self.card).decode()}
        with drafted(Path(path)) as draft:
            draft.write_bytes(safetensors.numpy.save(dict(self.spotter.weights), note))

    def evidence_for(self, classes: Sequence[str], min_score: float) -> Evidence:
        """Weaker objects than it was tried on are not vouched for."""
        wanted = {name.casefold() for name in classes}
        trials = self.card.trials if min_score >= self.card.min_score else ()
        own = (each for each in trials if not wanted or each.label.casefold() in wanted)
        return Evidence(tuple(replace(each, cue=self.spotter.digest) for each in own)).settled()


def read_scout(path: str | os.PathLike[str]) -> tuple[ScoutCard, dict[str, np.ndarray]]:
    if not Path(path).is_file():
        raise ZoomscoutError(f"{path}: no such scout; make one with zoomscout teach")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            document = msgspec.json.decode((file.metadata() or {})[KEY], type=dict[str, Any])
            if isinstance(stored := document.get("format"), int) and stored > FORMAT:
                raise ZoomscoutError(
                    f"{path}: a scout of format {stored}; upgrade zoomscout, which reads {FORMAT}"
                )
            names = file.keys()
            return msgspec.convert(document, ScoutCard), {x: file.get_tensor(x) for x in names}
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
        raise ZoomscoutError(f"{path}: not a scout, or cut short ({first_line(error)})") from error


def load_scout(path: str | os.PathLike[str], detector: Detector, device: str) -> Scout:
    card, weights = read_scout(path)
    card.check(detector)
    spotter = Spotter(card.blueprint, weights, card.scale, device).in_eight_bits(card.own_ranges)
    return Scout(card, spotter, faster(detector, card.detector_ranges))
