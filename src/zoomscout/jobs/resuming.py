"""A searcher's state, into a job's progress and out of it again."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from zoomscout import __version__
from zoomscout.auto.scout import load_scout
from zoomscout.jobs.outcome import Outcome
from zoomscout.jobs.progress import Progress
from zoomscout.jobs.searcher import Searcher
from zoomscout.sources.addresses import is_address, redacted
from zoomscout.sources.photo import ImageInput
from zoomscout.sources.pieces import Reader

log = logging.getLogger(__name__)


def store(outcome: Outcome, searcher: Searcher, progress: Progress) -> None:
    if searcher.scout and not searcher.given_scout:
        progress.keep(searcher.scout)
    progress.add(outcome, searcher.auto.evidence)


def restored(
    images: Iterable[ImageInput], searcher: Searcher, progress: Progress
) -> Iterator[Outcome]:
    """What an earlier run finished. After the last, `searcher` knows what that run had learnt."""
    paths = [os.fspath(image) for image in images if isinstance(image, str | os.PathLike)]
    job = _grounds(searcher), [redacted(path) for path in paths if is_address(path)]
    name = hashlib.sha256(repr(job).encode(errors="replace")).hexdigest()[:16]
    yield from progress.begin(name, paths)
    if progress.resumed:
        log.info("Going on after the %d photos, frames or blocks done.", progress.resumed)
        if progress.scout.exists():
            searcher.adopt(load_scout(progress.scout, searcher.detector, searcher.settings.device))
    if (evidence := progress.evidence()) is not None:
        searcher.auto.evidence = evidence


def _grounds(searcher: Searcher) -> object:
    """All that the results depend on, besides the inputs."""
    settings, detector, scout = searcher.settings, searcher.detector, searcher.given_scout
    area, reader = settings.reader.area, settings.reader
    model = detector.digest or detector.name, scout and scout.spotter.digest
    reading = area and (area.shape.wkb, area.crs, area.size), reader.rendering
    unnamed = replace(settings, model="", scout=None, device="", reader=Reader())
    return __version__, model, reading, reader.stride, unnamed
