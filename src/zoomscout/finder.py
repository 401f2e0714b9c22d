"""The public API: images, videos, streams and rasters in, and a result for each out."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from zoomscout.auto.account import Summary
from zoomscout.auto.evidence import Evidence
from zoomscout.auto.scout import Scout
from zoomscout.detectors.base import split_classes
from zoomscout.detectors.load import Model
from zoomscout.errors import ZoomscoutError
from zoomscout.jobs.books import Books
from zoomscout.jobs.cluster import Cluster
from zoomscout.jobs.outcome import Failure, Outcome
from zoomscout.jobs.plan import Plan
from zoomscout.jobs.progress import Progress
from zoomscout.jobs.resuming import restored, store
from zoomscout.jobs.searcher import Searcher
from zoomscout.jobs.settings import Settings, seconds
from zoomscout.options import DEFAULT_MODEL, DEFAULT_RECALL, DEFAULT_SWEEP, Zoom
from zoomscout.results import Result
from zoomscout.sources.addresses import is_address, redacted
from zoomscout.sources.area import AreaInput, area_of
from zoomscout.sources.bands import Rendering
from zoomscout.sources.files import OnError, is_video, raise_or_pass
from zoomscout.sources.photo import ImageInput, as_raster, open_photo
from zoomscout.sources.pieces import Piece, Reader
from zoomscout.sources.reopening import Picture, Reopener


class Finder:
    """A loaded detector and the search around it. Call it on each image of a job, in one thread.

    model: a model's name, file or folder, or a callable from RGB crops to Detections.
    classes: the classes to find, as a list or joined by commas; all by default.
    min_score: the score from which a box counts as an object; by default the model's, or 0.5.
    top: return only this many boxes, the best over all classes.
    floor: also return boxes down to this score, as AP needs. Recall does not cover them.
    zoom: "auto", "scout", "hints", "tiles" or "none".
    scout: the file of a taught scout; by default the model's own, if it has one.
    teach: let "auto" teach itself a scout, on a job that repays it.
    recall: the share of what tiles would find that "auto" must keep before it skips.
    budget: the time for one image, frame or block, in seconds or as text such as "500ms".
    device: "auto", "cpu", "torch-cpu", or a torch device such as "cuda:0".
    evidence: what "auto" learnt in an earlier run with the same model, classes and min_score.
    area: where to look: corners in pixels, a polygon, a mask, a GeoJSON or mask file, or an Area.
    bands: a raster's red, green and blue band, counted from 1; or one, for grey.
    stretch: a raster's values for black and white.
    stride: search every so-manyth frame of a video file.
    sweep: the longest time for which any part of a video's picture may go unseen.
    duration: stop reading a live stream after this time.
    scheduler: the address of a Dask scheduler, whose workers then do the searching.
    """

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        classes: str | Sequence[str] | None = None,
        min_score: float | None = None,
        top: int | None = None,
        floor: float | None = None,
        zoom: Zoom = "auto",
        scout: str | PathLike[str] | None = None,
        teach: bool = True,
        recall: float = DEFAULT_RECALL,
        budget: float | str | None = None,
        device: str = "auto",
        evidence: Evidence | None = None,
        area: AreaInput | None = None,
        bands: str | Sequence[int] | None = None,
        stretch: str | Sequence[float] | None = None,
        stride: int = 1,
        sweep: float | str = DEFAULT_SWEEP,
        duration: float | str | None = None,
        scheduler: str | None = None,
    ):
        self.zoom, self.budget = zoom, None if budget is None else seconds(budget, "budget")
        self._reader = Reader(
            None if area is None else area_of(area),
            Rendering.of(bands, stretch),
            stride,
            math.inf if duration is None else seconds(duration, "duration"),
        )
        settings = Settings(
            model=model,
            classes=split_classes(classes),
            min_score=min_score,
            top=top,
            floor=floor,
            zoom=zoom,
            scout=scout,
            teach=teach,
            recall=recall,
            budget=self.budget,
            device=device,
            sweep=seconds(sweep, "sweep"),
            reader=self._reader,
        )
        self._cluster = Cluster(scheduler, settings) if scheduler else None
        self._searcher = searcher = Searcher(settings, evidence)
        self.detector, self.names, self.top = searcher.detector, searcher.names, searcher.top
        self.min_score, self.floor = searcher.min_score, searcher.floor
        self._books = Books(searcher.counted, self.floor, self.top)
        self._revised: list[Result] = []
        self._reopen, self._frames = Reopener(), itertools.count()
        self.on_outcome: Callable[[Outcome], None] = lambda _: None

    def __call__(self, image: ImageInput, time: float | None = None) -> Result:
        """Search a photo or raster: a path, a Pillow image or an RGB array.

        With its `time` in seconds, it is a frame of a video, and is searched from the one before.
        """
        _require_still(image)
        if time is not None:
            image = replace(open_photo(image), frame=next(self._frames), time=time)
        pieces, self._searcher.left = self._reader.pieces(image), None
        if not pieces[0].block and not self._cluster:
            outcome = self._searcher(pieces[0], self._reader.photo(pieces[0]))
            return next(self._books.add(outcome))
        path = pieces[0].image if pieces[0].is_stored else None
        found: list[Result] = []
        for result in self._results(pieces):
            (found if result.image == path else self._revised).append(result)
        return found[-1]

    def stream(
        self,
        images: Iterable[ImageInput],
        on_error: OnError = None,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """A result for each photo, raster or frame. A failed audit brings a file again.

        An unreadable input raises ImageError, or is passed to `on_error` and left out.
        With `progress`, what an earlier run of the job finished comes first, and is not searched.
        """
        images = [images] if isinstance(images, str | PathLike) else images
        images = list(images) if progress else images
        plan = Plan(images, self._reader)
        for outcome in restored(images, self._searcher, progress) if progress else ():
            plan.tick(outcome)
            self.on_outcome(outcome)
            yield from self._books.add(outcome)
        yield from self.revisions(on_error, progress)
        yield from self._results(self._counted(plan), on_error, progress)

    def revisions(
        self, on_error: OnError = None, progress: Progress | None = None
    ) -> Iterator[Result]:
        """Search whole the files that were partly skipped just before an audit failed."""
        while self._revised:
            yield self._revised.pop(0)
        for outcome in self._outcomes(self._books.reopened()):
            yield from self._booked(outcome, on_error, progress)

    def picture_of(self, result: Result) -> Picture:
        """What a result is of, with `size` and `read(region, size)`. Free for the latest result."""
        last = self._searcher.last
        if last and (last.path, last.frame, last.size) == (
            result.image,
            result.frame,
            (result.width, result.height),
        ):
            return last
        return self._reopen(str(result.image), result.frame, result.rendering)

    @property
    def summary(self) -> Summary:
        unseen = self._searcher.sweep.longest_unseen if self.budget else None
        return self._books.account.summary(self._books.unaudited, unseen)

    @property
    def evidence(self) -> Evidence:
        return self._searcher.auto.evidence

    @property
    def scout(self) -> Scout | None:
        return self._searcher.scout

    def _counted(self, plan: Plan) -> Iterator[Piece]:
        for piece in plan.pieces():
            self._searcher.left = plan.left
            yield piece

    def _outcomes(self, pieces: Iterable[Piece]) -> Iterator[Outcome | Failure]:
        if not pieces:
            return iter(())
        if self._cluster:
            return self._cluster.outcomes(pieces, self._searcher.auto)
        return self._searcher.outcomes(pieces)

    def _results(
        self, pieces: Iterable[Piece], on_error: OnError = None, progress: Progress | None = None
    ) -> Iterator[Result]:
        for outcome in self._outcomes(pieces):
            yield from self._booked(outcome, on_error, progress)
            for revision in self._outcomes(self._books.reopened()):
                yield from self._booked(revision, on_error, progress)

    def _booked(
        self, outcome: Outcome | Failure, on_error: OnError, progress: Progress | None
    ) -> Iterator[Result]:
        if isinstance(outcome, Failure):
            results = list(self._books.give_up(outcome.piece))
            raise_or_pass(on_error, outcome.error)
            return iter(results)
        if progress:
            store(outcome, self._searcher, progress)
        self.on_outcome(outcome)
        return self._books.add(outcome)


def detect(image: ImageInput, model: Model = DEFAULT_MODEL, **options: Any) -> Result:
    """Search one image, with the options of Finder. For several, make one Finder and keep it."""
    _require_still(image)
    # Read before the model, which is slower to fail.
    rendering = Rendering.of(options.get("bands"), options.get("stretch"))
    if not (isinstance(image, str | PathLike) and as_raster(os.fspath(image), rendering)):
        image = open_photo(image)
    return Finder(model, **options)(image)


def _require_still(image: ImageInput) -> None:
    if isinstance(image, str | PathLike) and (is_address(image) or is_video(os.fspath(image))):
        name = redacted(os.fspath(image))
        raise ZoomscoutError(f"{name}: a video has a result for each frame: use Finder.stream")
